#include "schema/error.h"

#include <stdarg.h>
#include <stdio.h>

static const char *const code_names[ERROR_CODE_COUNT] = {
    [ERROR_NONE] = "",
    [ERROR_BAD_SHAPE] = "bad_shape",
    [ERROR_EMPTY] = "empty",
    [ERROR_LENGTH_MISMATCH] = "length_mismatch",
    [ERROR_BAD_DTYPE] = "bad_dtype",
    [ERROR_NOT_FINITE] = "not_finite",
    [ERROR_BAD_WEIGHTS] = "bad_weights",
    [ERROR_ID_MISMATCH] = "id_mismatch",
    [ERROR_UNDEFINED_SCORE] = "undefined_score",
    [ERROR_SCORE_OVERFLOW] = "score_overflow",
    [ERROR_BAD_REQUEST] = "bad_request",
    [ERROR_UNKNOWN_METHOD] = "unknown_method",
    [ERROR_TOO_LARGE] = "too_large",
    [ERROR_NOT_FOUND] = "not_found",
    [ERROR_CONFLICT] = "conflict",
    [ERROR_UNAUTHORIZED] = "unauthorized",
    [ERROR_FORBIDDEN] = "forbidden",
    [ERROR_STORAGE_FAILED] = "storage_failed",
    [ERROR_INTERNAL] = "internal",
};

const char *error_code_get_name(enum error_code code)
{
    return code_names[code];
}

enum error_code error_code_parse(struct slice name)
{
    int index = slice_find_index(name, code_names, ERROR_CODE_COUNT);
    return index < 0 ? ERROR_NONE : (enum error_code)index;
}

bool error_code_is_refusal(enum error_code code)
{
    return code >= ERROR_BAD_SHAPE && code <= ERROR_SCORE_OVERFLOW;
}

static void append_formatted(struct error *error, const char *format, va_list arguments)
{
    size_t length = strlen(error->message);
    size_t capacity = sizeof error->message - length;

    if ((size_t)vsnprintf(error->message + length, capacity, format, arguments) >= capacity) {
        struct slice message = slice_from_string(error->message);
        error->message[slice_truncate_utf8(message, message.size - 1).size] = '\0';
    }
}

void error_set(struct error *error, enum error_code code, const char *format, ...)
{
    va_list arguments;

    error->code = code;
    error->message[0] = '\0';
    va_start(arguments);
    append_formatted(error, format, arguments);
    va_end(arguments);
}

void error_append(struct error *error, const char *format, ...)
{
    va_list arguments;

    va_start(arguments);
    append_formatted(error, format, arguments);
    va_end(arguments);
}

void error_prefix(struct error *error, const char *format, ...)
{
    struct error original = *error;
    va_list arguments;

    error->message[0] = '\0';
    va_start(arguments);
    append_formatted(error, format, arguments);
    va_end(arguments);
    error_append(error, ": %s", original.message);
}
