#include "client/formats/json/scanner.h"

#include <jansson.h>

constexpr int DEPTH_MAX = 256;

int json_scanner_peek(struct json_scanner *scanner)
{
    for (; scanner->pointer < scanner->end; scanner->pointer++) {
        unsigned char character = (unsigned char)*scanner->pointer;
        if (character != ' ' && character != '\n' && character != '\r' && character != '\t')
            return character;
    }
    return EOF;
}

static bool fail_expecting(const struct json_scanner *scanner, const char *expected,
                           struct error *error)
{
    if (scanner->pointer == scanner->end)
        return fail(error, ERROR_BAD_REQUEST, "the JSON text is truncated; copy the file again");
    return fail(error, ERROR_BAD_REQUEST, "invalid JSON: expected %s", expected);
}

static bool skip_character(struct json_scanner *scanner, char character)
{
    bool is_next = json_scanner_peek(scanner) == character;

    scanner->pointer += is_next;
    return is_next;
}

bool json_scanner_find_item(struct json_scanner *scanner, char terminator, size_t index,
                            bool *has_item, struct error *error)
{
    scanner->pointer += index == 0;
    *has_item = !skip_character(scanner, terminator);
    return !*has_item || index == 0 || skip_character(scanner, ',') ||
           fail_expecting(scanner, terminator == ']' ? "',' or ']'" : "',' or '}'", error);
}

static bool decode_escapes(struct slice *text, msgpack_zone *zone, struct error *error)
{
    json_error_t cause;
    json_t *string =
        json_loadb(text->bytes - 1, text->size + 2, JSON_DECODE_ANY | JSON_ALLOW_NUL, &cause);

    if (!string)
        return fail(error, ERROR_BAD_REQUEST, "invalid JSON: %s", cause.text);
    *text = zone_copy_slice(zone,
                            (struct slice){json_string_value(string), json_string_length(string)});
    json_decref(string);
    return text->bytes || fail_out_of_memory(error);
}

static bool read_string(struct json_scanner *scanner, msgpack_zone *zone, struct slice *text,
                        struct error *error)
{
    const char *start = scanner->pointer + 1, *next = start;
    bool has_escapes = false;

    for (; next < scanner->end && *next != '"' && *next != '\n'; next++) {
        if (*next == '\\' && next + 1 < scanner->end) {
            has_escapes = true;
            next++;
        }
    }
    scanner->pointer = next;
    if (next == scanner->end || *next != '"')
        return fail_expecting(scanner, "a closing quote", error);
    scanner->pointer++;
    *text = (struct slice){start, (size_t)(next - start)};
    return !has_escapes || !zone || decode_escapes(text, zone, error);
}

static bool is_word_character(char character)
{
    return (character >= '0' && character <= '9') || character == '.' || character == '-' ||
           character == '+' || ((character | 0x20) >= 'a' && (character | 0x20) <= 'z');
}

bool json_scanner_read_scalar(struct json_scanner *scanner, msgpack_zone *zone, struct slice *text,
                              struct error *error)
{
    if (json_scanner_peek(scanner) == '"')
        return read_string(scanner, zone, text, error);
    const char *start = scanner->pointer, *next = start;
    while (next < scanner->end && is_word_character(*next))
        next++;
    scanner->pointer = next;
    *text = (struct slice){start, (size_t)(next - start)};
    return text->size > 0 || fail_expecting(scanner, "a number or a string", error);
}

bool json_scanner_read_key(struct json_scanner *scanner, msgpack_zone *zone, struct slice *key,
                           struct error *error)
{
    if (json_scanner_peek(scanner) != '"')
        return fail_expecting(scanner, "a name in double quotes", error);
    return read_string(scanner, zone, key, error) &&
           (skip_character(scanner, ':') || fail_expecting(scanner, "':'", error));
}

static bool skip_nested_value(struct json_scanner *scanner, int depth, struct error *error)
{
    int first = json_scanner_peek(scanner);
    struct slice ignored_text;
    bool has_item;

    if (first != '[' && first != '{')
        return json_scanner_read_scalar(scanner, nullptr, &ignored_text, error);
    if (depth == DEPTH_MAX)
        return fail(error, ERROR_BAD_REQUEST, "the JSON value has more than %d levels", DEPTH_MAX);
    for (size_t i = 0;
         json_scanner_find_item(scanner, first == '[' ? ']' : '}', i, &has_item, error); i++) {
        if (!has_item)
            return true;
        if ((first == '{' && !json_scanner_read_key(scanner, nullptr, &ignored_text, error)) ||
            !skip_nested_value(scanner, depth + 1, error))
            break;
    }
    return false;
}

bool json_scanner_skip_value(struct json_scanner *scanner, struct error *error)
{
    return skip_nested_value(scanner, 0, error);
}
