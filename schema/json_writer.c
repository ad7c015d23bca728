#include "schema/json_writer.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>

#include "schema/character.h"

static void write_raw(struct json_writer *writer, const char *text)
{
    writer->write(writer->sink, text, strlen(text));
}

/* Writes the first token of a value or key, after a comma if one is required. */
static void write_token(struct json_writer *writer, const char *token)
{
    if (writer->needs_comma)
        write_raw(writer, ",");
    write_raw(writer, token);
    writer->needs_comma = true;
}

static void begin_container(struct json_writer *writer, const char *bracket)
{
    write_token(writer, bracket);
    writer->needs_comma = false;
}

static void end_container(struct json_writer *writer, const char *bracket)
{
    write_raw(writer, bracket);
    writer->needs_comma = true;
}

void json_begin_object(struct json_writer *writer)
{
    begin_container(writer, "{");
}

void json_end_object(struct json_writer *writer)
{
    end_container(writer, "}");
}

void json_begin_array(struct json_writer *writer)
{
    begin_container(writer, "[");
}

void json_end_array(struct json_writer *writer)
{
    end_container(writer, "]");
}

static void write_escape(struct json_writer *writer, wint_t character)
{
    static constexpr char short_escapes[] = {
        ['"'] = '"',  ['\\'] = '\\', ['\b'] = 'b', ['\f'] = 'f',
        ['\n'] = 'n', ['\r'] = 'r',  ['\t'] = 't',
    };
    char escape[16];

    if (character < sizeof short_escapes && short_escapes[character])
        snprintf(escape, sizeof escape, "\\%c", short_escapes[character]);
    else
        snprintf(escape, sizeof escape, "\\u%04X", character == WEOF ? 0xfffd : character);
    write_raw(writer, escape);
}

void json_write_slice(struct json_writer *writer, struct slice text)
{
    if (!text.bytes) {
        write_token(writer, "null");
        return;
    }
    const char *unwritten = text.bytes, *end = text.bytes + text.size;

    write_token(writer, "\"");
    for (const char *next = text.bytes; next < end;) {
        wint_t character = (unsigned char)*next;
        bool needs_escape = character < ' ' || character == '"' || character == '\\';
        size_t size = 1;

        if (writer->escapes_for_display) {
            size = character_decode((struct slice){next, (size_t)(end - next)}, &character);
            needs_escape |= character == '<' || !character_is_safe(character);
        }
        if (needs_escape) {
            writer->write(writer->sink, unwritten, (size_t)(next - unwritten));
            write_escape(writer, character);
            unwritten = next + size;
        }
        next += size;
    }
    writer->write(writer->sink, unwritten, (size_t)(end - unwritten));
    write_raw(writer, "\"");
}

void json_write_string(struct json_writer *writer, const char *text)
{
    json_write_slice(writer, slice_from_string(text));
}

struct json_writer *json_write_slice_key(struct json_writer *writer, struct slice key)
{
    json_write_slice(writer, key.bytes ? key : slice_from_string(""));
    write_raw(writer, ":");
    writer->needs_comma = false;
    return writer;
}

struct json_writer *json_write_key(struct json_writer *writer, const char *key)
{
    return json_write_slice_key(writer, slice_from_string(key));
}

void json_write_bool(struct json_writer *writer, bool value)
{
    write_token(writer, value ? "true" : "false");
}

static void write_magnitude(struct json_writer *writer, bool is_negative, uint64_t magnitude)
{
    char digits[24];

    snprintf(digits, sizeof digits, "%s%" PRIu64, is_negative ? "-" : "", magnitude);
    write_token(writer, digits);
}

void json_write_integer(struct json_writer *writer, int64_t value)
{
    write_magnitude(writer, value < 0, value < 0 ? -(uint64_t)value : (uint64_t)value);
}

void json_write_double(struct json_writer *writer, double value)
{
    (isfinite(value) ? write_token : json_write_string)(writer, format_double(value).text);
}

static void write_hex(struct json_writer *writer, struct slice bytes)
{
    write_token(writer, "\"");
    for (size_t i = 0; i < bytes.size; i++)
        write_raw(writer, format_hex(bytes.bytes + i, 1).text);
    write_raw(writer, "\"");
}

void json_write_value(struct json_writer *writer, const msgpack_object *value)
{
    switch (value ? value->type : MSGPACK_OBJECT_NIL) {
    case MSGPACK_OBJECT_BOOLEAN:
        json_write_bool(writer, value->via.boolean);
        break;
    case MSGPACK_OBJECT_POSITIVE_INTEGER:
        write_magnitude(writer, false, value->via.u64);
        break;
    case MSGPACK_OBJECT_NEGATIVE_INTEGER:
        json_write_integer(writer, value->via.i64);
        break;
    case MSGPACK_OBJECT_FLOAT32:
    case MSGPACK_OBJECT_FLOAT64:
        json_write_double(writer, value->via.f64);
        break;
    case MSGPACK_OBJECT_STR:
        json_write_slice(writer, wire_get_slice(value));
        break;
    case MSGPACK_OBJECT_BIN:
        write_hex(writer, wire_get_slice(value));
        break;
    case MSGPACK_OBJECT_ARRAY:
        json_begin_array(writer);
        for (uint32_t i = 0; i < value->via.array.size; i++)
            json_write_value(writer, &value->via.array.ptr[i]);
        json_end_array(writer);
        break;
    case MSGPACK_OBJECT_MAP:
        json_begin_object(writer);
        for (uint32_t i = 0; i < value->via.map.size; i++) {
            const msgpack_object_kv *member = &value->via.map.ptr[i];
            json_write_slice_key(writer, wire_get_slice(&member->key));
            json_write_value(writer, &member->val);
        }
        json_end_object(writer);
        break;
    default:
        write_token(writer, "null");
    }
}
