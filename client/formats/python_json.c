#include "client/formats/python_json.h"

#include <math.h>

/* A placeholder is a JSON string of two characters: NUL, and the index in this table. */
static const struct {
    const char *text, *placeholder;
    double value;
} literals[] = {
    {"NaN", "\"\\u00000\"", NAN},
    {"Infinity", "\"\\u00001\"", INFINITY},
    {"-Infinity", "\"\\u00002\"", -INFINITY},
};

constexpr size_t PLACEHOLDER_BYTES = sizeof "\"\\u00000\"" - 1;

/* Supplies Jansson with the bytes of exactly one value. */
struct scanner {
    struct source_position position;
    const char *end;
    size_t depth;
    bool in_string, is_escaped, is_complete;
};

/* If a literal is next, consumes it and writes its placeholder to `output`. */
static bool replace_literal(struct scanner *scanner, char *output)
{
    for (size_t i = 0; i < COUNT_OF(literals); i++) {
        size_t size = strlen(literals[i].text);
        if ((size_t)(scanner->end - scanner->position.pointer) >= size &&
            memcmp(scanner->position.pointer, literals[i].text, size) == 0) {
            memcpy(output, literals[i].placeholder, PLACEHOLDER_BYTES);
            scanner->position.pointer += size;
            return true;
        }
    }
    return false;
}

static void consume_character(struct scanner *scanner, char character)
{
    scanner->position.pointer++;
    scanner->position.line += character == '\n';
    if (scanner->in_string) {
        scanner->in_string = scanner->is_escaped || character != '"';
        scanner->is_escaped = !scanner->is_escaped && character == '\\';
    } else if (character == '"') {
        scanner->in_string = true;
    } else if (character == '{' || character == '[') {
        scanner->depth++;
    } else if (character == '}' || character == ']') {
        scanner->is_complete = --scanner->depth == 0;
    }
}

static size_t fill_buffer(void *buffer, size_t capacity, void *context)
{
    struct scanner scanner = *(struct scanner *)context; /* A local copy can stay in registers. */
    char *output = buffer;
    size_t size = 0;

    while (!scanner.is_complete && scanner.position.pointer < scanner.end &&
           size + PLACEHOLDER_BYTES <= capacity) {
        char character = *scanner.position.pointer;
        if (!scanner.in_string && (character == 'N' || character == 'I' || character == '-') &&
            replace_literal(&scanner, output + size)) {
            size += PLACEHOLDER_BYTES;
        } else {
            output[size++] = character;
            consume_character(&scanner, character);
        }
    }
    *(struct scanner *)context = scanner;
    return size;
}

json_t *python_json_parse(struct source_position *position, const char *end, struct error *error)
{
    struct scanner scanner = {.position = *position, .end = end};
    json_error_t cause;
    json_t *value =
        json_load_callback(fill_buffer, &scanner, JSON_REJECT_DUPLICATES | JSON_ALLOW_NUL, &cause);

    if (value) {
        *position = scanner.position;
    } else {
        position->line += cause.line > 1 ? (size_t)cause.line - 1 : 0;
        error_set(error, ERROR_BAD_REQUEST, "invalid JSON: %s", cause.text);
    }
    return value;
}

bool python_json_get_number(const json_t *value, double *number)
{
    if (json_is_number(value)) {
        *number = json_number_value(value);
        return true;
    }
    const char *string = json_string_value(value);
    if (json_string_length(value) != 2 || string[0] ||
        (size_t)(string[1] - '0') >= COUNT_OF(literals))
        return false;
    *number = literals[string[1] - '0'].value;
    return true;
}

bool python_json_is_missing(const json_t *value)
{
    double number;

    return json_is_null(value) || (python_json_get_number(value, &number) && isnan(number));
}

struct slice python_json_format_scalar(const json_t *value, struct short_string *buffer)
{
    double number;

    if (json_is_boolean(value))
        return slice_from_string(json_is_true(value) ? "true" : "false");
    if (json_is_integer(value))
        snprintf(buffer->text, sizeof buffer->text, "%" JSON_INTEGER_FORMAT,
                 json_integer_value(value));
    else if (python_json_get_number(value, &number))
        *buffer = format_double(number);
    else
        return (struct slice){json_string_value(value), json_string_length(value)};
    return slice_from_string(buffer->text);
}
