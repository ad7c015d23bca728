/* Release 0.1.0 serialized labels with Jansson, and the ledger hashes and compares those bytes. So
 * Jansson is the reference for the output without `escapes_for_display`. */
#include <criterion/criterion.h>
#include <jansson.h>
#include <limits.h>
#include <locale.h>
#include <math.h>
#include <wchar.h>

#include "daemon/base/buffer.h"
#include "daemon/base/labels.h"

/* Inclusive. These cover each UTF-8 length, at both ends, and every unsafe character. */
static const struct {
    wchar_t first, last;
} code_point_ranges[] = {
    {0, 0x900}, {0x2000, 0x20ff}, {0xfffd, 0x10001}, {0x1f600, 0x1f600}, {0x10ffff, 0x10ffff},
};

static void use_utf8_locale(void)
{
    cr_assert_not_null(setlocale(LC_CTYPE, "C.UTF-8"));
}

TestSuite(json_writer, .init = use_utf8_locale);

/* Calls `check` for each code point. `text` has it at the start, repeated, and at the end. */
static void for_each_code_point(void (*check)(wchar_t code_point, struct slice text))
{
    for (size_t i = 0; i < COUNT_OF(code_point_ranges); i++) {
        for (wchar_t code_point = code_point_ranges[i].first;
             code_point <= code_point_ranges[i].last; code_point++) {
            const wchar_t characters[] = {code_point, 'a', code_point, code_point};
            char bytes[COUNT_OF(characters) * MB_LEN_MAX];
            size_t size = 0;
            for (size_t j = 0; j < COUNT_OF(characters); j++)
                size += wcrtomb(bytes + size, characters[j], &(mbstate_t){});
            check(code_point, (struct slice){bytes, size});
        }
    }
}

/* Returns a NUL-terminated string, which the caller frees. */
static char *finish_string(struct buffer *buffer)
{
    buffer_append(buffer, "", 1);
    cr_assert_not(buffer->has_failed);
    return buffer->bytes;
}

static char *serialize_string(struct slice text, bool escapes_for_display)
{
    struct buffer buffer = {};
    struct json_writer writer = buffer_make_json_writer(&buffer);

    writer.escapes_for_display = escapes_for_display;
    json_write_slice(&writer, text);
    return finish_string(&buffer);
}

static void expect_jansson_output(wchar_t code_point, struct slice text)
{
    json_t *string = json_stringn(text.bytes, text.size);
    char *expected = json_dumps(string, JSON_ENCODE_ANY);
    char *actual = serialize_string(text, false);

    cr_assert_str_eq(actual, expected, "U+%04X: expected %s, got %s", (unsigned)code_point,
                     expected, actual);
    free(actual);
    free(expected);
    json_decref(string);
}

Test(json_writer, strings_equal_jansson_output)
{
    for_each_code_point(expect_jansson_output);
}

Test(json_writer, serialized_labels_equal_jansson_output)
{
    static const char *const members[][2] = {
        {"model", "ridge"},    {"é", "\"quoted\" \\ /"}, {"mode", ""},
        {"Z", "a\tb\x1f\x7f"}, {"a\"b", "<€😀\u2028>"},
    };
    struct label labels[COUNT_OF(members)];
    json_t *object = json_object();
    msgpack_zone *zone = msgpack_zone_new(MSGPACK_ZONE_CHUNK_SIZE);
    struct slice actual;

    for (size_t i = 0; i < COUNT_OF(members); i++) {
        labels[i] =
            (struct label){slice_from_string(members[i][0]), slice_from_string(members[i][1])};
        json_object_set_new(object, members[i][0], json_string(members[i][1]));
    }
    char *expected = json_dumps(object, JSON_COMPACT | JSON_SORT_KEYS);
    cr_assert(labels_serialize(labels, COUNT_OF(labels), zone, &actual));
    cr_expect(slice_equals_string(actual, expected), "expected %s, got %.*s", expected,
              SLICE_ARGS(actual));
    free(expected);
    msgpack_zone_free(zone);
    json_decref(object);
}

/* Independent of character_is_safe: '<', and Unicode's controls, separators and bidi overrides. */
static bool is_unsafe(wchar_t code_point)
{
    return code_point < 0x20 || code_point == '<' || (code_point >= 0x7f && code_point <= 0x9f) ||
           (code_point >= 0x2028 && code_point <= 0x202e) ||
           (code_point >= 0x2066 && code_point <= 0x2069);
}

static void expect_safe_round_trip(wchar_t code_point, struct slice text)
{
    char *output = serialize_string(text, true);
    json_t *parsed = json_loads(output, JSON_DECODE_ANY | JSON_ALLOW_NUL, nullptr);
    wchar_t characters[64];
    size_t character_count = mbstowcs(characters, output, COUNT_OF(characters));

    cr_assert(
        slice_equals((struct slice){json_string_value(parsed), json_string_length(parsed)}, text),
        "U+%04X does not round-trip: %s", (unsigned)code_point, output);
    cr_assert_lt(character_count, COUNT_OF(characters), "U+%04X", (unsigned)code_point);
    for (size_t i = 0; i < character_count; i++)
        cr_assert_not(is_unsafe(characters[i]), "U+%04X is not escaped", (unsigned)code_point);
    if (!is_unsafe(code_point))
        cr_assert_eq(characters[1], code_point == '"' ? '\\' : code_point,
                     "U+%04X is escaped unnecessarily", (unsigned)code_point);
    json_decref(parsed);
    free(output);
}

Test(json_writer, display_output_round_trips_without_unsafe_characters)
{
    for_each_code_point(expect_safe_round_trip);
}

Test(json_writer, display_output_replaces_invalid_utf8)
{
    static const struct {
        const char *name, *input, *expected;
    } rows[] = {
        {"continuation byte", "x\x80y", "\"x\\uFFFDy\""},
        {"truncated sequence", "x\xe2\x82", "\"x\\uFFFD\\uFFFD\""},
        {"lead byte before a quote", "\xc3\"", "\"\\uFFFD\\\"\""},
        {"overlong '<'", "\xc0\xbc", "\"\\uFFFD\\uFFFD\""},
        {"surrogate", "\xed\xa0\x80", "\"\\uFFFD\\uFFFD\\uFFFD\""},
        {"above U+10FFFF", "\xf4\x90\x80\x80", "\"\\uFFFD\\uFFFD\\uFFFD\\uFFFD\""},
    };

    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        char *actual = serialize_string(slice_from_string(rows[i].input), true);
        cr_expect_str_eq(actual, rows[i].expected, "%s: got %s", rows[i].name, actual);
        free(actual);
    }
}

Test(json_writer, separates_nested_values_and_formats_scalars)
{
    struct buffer buffer = {};
    struct json_writer writer = buffer_make_json_writer(&buffer);

    json_begin_object(&writer);
    json_begin_array(json_write_key(&writer, "values"));
    json_write_integer(&writer, INT64_MIN);
    json_write_value(&writer,
                     &(msgpack_object){MSGPACK_OBJECT_POSITIVE_INTEGER, {.u64 = UINT64_MAX}});
    json_write_double(&writer, 0.1);
    json_write_double(&writer, -INFINITY);
    json_begin_object(&writer);
    json_end_object(&writer);
    json_write_value(&writer, &(msgpack_object){MSGPACK_OBJECT_BIN, {.bin = {2, "\x00\xff"}}});
    json_end_array(&writer);
    json_write_bool(json_write_key(&writer, "ok"), true);
    json_write_string(json_write_key(&writer, "note"), nullptr);
    json_end_object(&writer);

    char *actual = finish_string(&buffer);
    cr_expect_str_eq(actual,
                     "{\"values\":[-9223372036854775808,18446744073709551615,0.1,\"-inf\",{},"
                     "\"00ff\"],\"ok\":true,\"note\":null}");
    free(actual);
}
