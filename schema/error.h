/* error.h: the protocol's error codes, and an error value with a code and a message. */
#ifndef SCHEMA_ERROR_H
#define SCHEMA_ERROR_H

#include "schema/format.h"

enum error_code {
    ERROR_NONE,

    /* Contract refusals, in order of precedence. */
    ERROR_BAD_SHAPE,
    ERROR_EMPTY,
    ERROR_LENGTH_MISMATCH,
    ERROR_BAD_DTYPE,
    ERROR_NOT_FINITE,
    ERROR_BAD_WEIGHTS,
    ERROR_ID_MISMATCH,
    ERROR_UNDEFINED_SCORE,
    ERROR_SCORE_OVERFLOW,

    ERROR_BAD_REQUEST,
    ERROR_UNKNOWN_METHOD,
    ERROR_TOO_LARGE,
    ERROR_NOT_FOUND,
    ERROR_CONFLICT,
    ERROR_UNAUTHORIZED,
    ERROR_FORBIDDEN,
    ERROR_STORAGE_FAILED,
    ERROR_INTERNAL,
    ERROR_CODE_COUNT
};

struct error {
    enum error_code code;
    char message[1024]; /* The cause and the remedy. Truncated only at a UTF-8 boundary. */
};

const char *error_code_get_name(enum error_code code);

/* Returns ERROR_NONE for an unknown name. */
enum error_code error_code_parse(struct slice name);

bool error_code_is_refusal(enum error_code code);

[[gnu::format(printf, 3, 4)]]
void error_set(struct error *error, enum error_code code, const char *format, ...);

/* Appends to the message. */
[[gnu::format(printf, 2, 3)]]
void error_append(struct error *error, const char *format, ...);

/* Prepends the formatted text and ": " to the message. */
[[gnu::format(printf, 2, 3)]]
void error_prefix(struct error *error, const char *format, ...);

/* Calls error_set and evaluates to false. It is a macro so that static analysis sees the value. */
#define fail(...) (error_set(__VA_ARGS__), false)

#define fail_out_of_memory(error) \
    fail(error, ERROR_TOO_LARGE, "out of memory for this input; send it in parts")

#endif
