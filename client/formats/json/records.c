#include "client/formats/json/records.h"

#include <ctype.h>

#include "client/formats/python_json.h"

struct json_record_reader {
    struct record_reader base;
    struct slice contents;
    struct source_position position;
    bool is_list_open;
    json_t *object;          /* The current record. */
    msgpack_sbuffer members; /* Its array of struct record_member. */
};

/* Advances past whitespace, comment lines, and the brackets and commas of an enclosing list.
 * Returns false if it reaches `end`. */
static bool find_next_value(struct source_position *position, const char *end, bool *is_list_open)
{
    for (bool in_comment = false; position->pointer < end; position->pointer++) {
        char character = *position->pointer;
        in_comment = (in_comment || character == '#' || character == '/') && character != '\n' &&
                     character != '\r';
        if (!in_comment && !isspace((unsigned char)character) && character != '[' &&
            character != ',' && character != ']')
            return true;
        if (!in_comment && (character == '[' || character == ']'))
            *is_list_open = character == '[';
        position->line += character == '\n';
    }
    return false;
}

bool json_has_records(struct slice contents)
{
    struct source_position position = {contents.bytes, 1};

    return !find_next_value(&position, contents.bytes + contents.size, &(bool){}) ||
           *position.pointer == '{';
}

static bool list_members(struct json_record_reader *reader, struct error *error)
{
    msgpack_sbuffer_clear(&reader->members);
    for (void *iterator = json_object_iter(reader->object); iterator;
         iterator = json_object_iter_next(reader->object, iterator)) {
        struct record_member member = {.name = slice_from_string(json_object_iter_key(iterator)),
                                       .value = json_object_iter_value(iterator)};
        if (msgpack_sbuffer_write(&reader->members, (const char *)&member, sizeof member) != 0)
            return fail_out_of_memory(error);
    }
    return true;
}

static bool read_record(struct record_reader *base, struct record *record, struct error *error)
{
    struct json_record_reader *reader = (struct json_record_reader *)base;
    struct source_position *position = &reader->position;
    struct slice contents = reader->contents;
    const char *end = contents.bytes + contents.size;

    if (!find_next_value(position, end, &reader->is_list_open))
        return !reader->is_list_open ||
               fail(error, ERROR_BAD_REQUEST,
                    "line %zu: the JSON list is truncated; copy the file again", position->line);
    size_t line = position->line;
    if (*position->pointer != '{')
        return fail(error, ERROR_BAD_REQUEST, "line %zu: expected a JSON object, in braces", line);

    json_decref(reader->object);
    reader->object = python_json_parse(position, end, error);
    if (!reader->object || !list_members(reader, error)) {
        if (!reader->object && position->line != line)
            error_append(error, " on line %zu", position->line);
        error_prefix(error, "line %zu", line);
        return false;
    }
    *record = (struct record){
        .line = line,
        .members = (const struct record_member *)reader->members.data,
        .member_count = reader->members.size / sizeof *record->members,
        .progress = (double)(position->pointer - contents.bytes) / (double)contents.size,
    };
    return true;
}

static void rewind_reader(struct record_reader *base)
{
    struct json_record_reader *reader = (struct json_record_reader *)base;

    reader->position = (struct source_position){reader->contents.bytes, 1};
}

static void close_reader(void *context)
{
    struct json_record_reader *reader = context;

    json_decref(reader->object);
    msgpack_sbuffer_destroy(&reader->members);
}

bool json_open_records(const struct file *file, const struct record_options *, msgpack_zone *zone,
                       struct record_reader **result, struct error *error)
{
    struct json_record_reader *reader = zone_allocate(zone, 1, sizeof *reader);

    if (!reader || !msgpack_zone_push_finalizer(zone, close_reader, reader))
        return fail_out_of_memory(error);
    *reader = (struct json_record_reader){
        .base = {.read = read_record, .rewind = rewind_reader, .decimal_mark = '.'},
        .contents = file->contents,
    };
    rewind_reader(&reader->base);
    *result = &reader->base;
    return true;
}
