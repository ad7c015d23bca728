/* The rows are the items of the file's only value, if that is a list, and otherwise its values. If
 * the rows are objects, the members of the first are the columns; otherwise there is one column.
 * In a file of one object, a member that is a list is a whole column. */
#include "client/formats/json/columns.h"

#include "client/formats/column_buffer.h"
#include "client/formats/csv/decimal.h"
#include "client/formats/json/scanner.h"

struct json_layout {
    bool is_single_list, is_single_object, has_object_rows;
};

struct json_reader {
    struct json_scanner scanner;
    const struct input_file *file;
    struct column_buffers *columns;
    const char **values; /* Where each column's value starts in the current object, or nullptr. */
    msgpack_zone *zone;
};

static struct json_scanner make_scanner(const struct input_file *file)
{
    struct slice contents = file->file.contents;

    return (struct json_scanner){contents.bytes, contents.bytes + contents.size};
}

static bool fail_at_line(const struct input_file *file, const struct json_scanner *scanner,
                         struct error *error)
{
    size_t line = 1;

    for (const char *next = file->file.contents.bytes; next < scanner->pointer; next++)
        line += *next == '\n';
    error_prefix(error, "line %zu", line);
    return false;
}

/* Counts the members of the object at `scanner`, and stores their names unless `names` is nullptr.
 */
static bool list_members(struct json_scanner scanner, msgpack_zone *zone, struct slice *names,
                         size_t *count, struct error *error)
{
    struct slice name;
    bool has_member;

    for (*count = 0; json_scanner_find_item(&scanner, '}', *count, &has_member, error); ++*count) {
        if (!has_member)
            return true;
        if (!json_scanner_read_key(&scanner, zone, names ? &names[*count] : &name, error) ||
            !json_scanner_skip_value(&scanner, error))
            break;
    }
    return false;
}

bool json_open_columns(struct input_file *file, const struct slice *, size_t, msgpack_zone *zone,
                       struct error *error)
{
    struct json_layout *layout = file->state = zone_allocate(zone, 1, sizeof *layout);
    struct json_scanner first_row = make_scanner(file), rest = first_row;
    size_t count = 1;

    if (!layout)
        return fail_out_of_memory(error);
    if (!json_scanner_skip_value(&rest, error))
        return fail_at_line(file, &rest, error);
    bool is_single = json_scanner_peek(&rest) == EOF;
    layout->is_single_object = is_single && json_scanner_peek(&first_row) == '{';
    layout->is_single_list = is_single && !layout->is_single_object;
    first_row.pointer += layout->is_single_list;
    layout->has_object_rows = json_scanner_peek(&first_row) == '{';
    if (!layout->has_object_rows)
        return name_list_init(&file->columns, "column", count, zone, error);
    return list_members(first_row, zone, nullptr, &count, error) &&
           name_list_init(&file->columns, "column", count, zone, error) &&
           list_members(first_row, zone, file->columns.names, &count, error);
}

static bool append_number(struct json_scanner *scanner, struct column_buffer *buffer,
                          struct error *error)
{
    int first = json_scanner_peek(scanner);
    struct slice text;
    double value;

    if (first == '{')
        return fail(error, ERROR_BAD_REQUEST,
                    "expected a number or a list, got an object; write a pandas table with "
                    "to_parquet");
    if (!json_scanner_read_scalar(scanner, nullptr, &text, error))
        return false;
    if (first == '"' || !decimal_parse(text.bytes, text.size, '.', &value))
        return fail(
            error, ERROR_BAD_REQUEST, "expected a number, got %s%.*s%s; correct or remove that row",
            first == '"' ? "the string \"" : "", SLICE_ARGS(text), first == '"' ? "\"" : "");
    spool_write(&buffer->items, &value, sizeof value);
    return true;
}

static bool fail_ragged(struct error *error)
{
    return fail(error, ERROR_BAD_REQUEST,
                "the lists differ in length or depth; every row must have the shape of the first");
}

/* Appends a number, or a list along `axis`. The first value on each axis defines the shape. */
static bool append_elements(struct json_scanner *scanner, struct column_buffer *buffer, int axis,
                            bool defines_shape, struct error *error)
{
    struct shape *shape = &buffer->shape;
    size_t count = 0;
    bool has_item;

    if (json_scanner_peek(scanner) != '[')
        return append_number(scanner, buffer, error) && (axis == shape->ndim || fail_ragged(error));
    if (axis == SHAPE_AXES_MAX)
        return fail(error, ERROR_BAD_REQUEST, "the lists have more than %d axes", SHAPE_AXES_MAX);
    if (defines_shape)
        shape->ndim = axis + 1;
    for (;; count++) {
        if (!json_scanner_find_item(scanner, ']', count, &has_item, error))
            return false;
        if (!has_item)
            break;
        if (!append_elements(scanner, buffer, axis + 1, defines_shape && count == 0, error))
            return false;
    }
    if (defines_shape)
        shape->axes[axis] = (int64_t)count;
    return (axis < shape->ndim && shape->axes[axis] == (int64_t)count) || fail_ragged(error);
}

static bool append_row(struct json_reader *reader, struct column_buffer *buffer,
                       struct error *error)
{
    struct json_scanner *scanner = &reader->scanner;
    int first = json_scanner_peek(scanner);
    bool is_first_row = buffer->shape.axes[0]++ == 0;
    struct slice text;

    if (input_has_values(buffer->input))
        return append_elements(scanner, buffer, 1, is_first_row, error);
    if (buffer->fingerprint && (first == '[' || first == '{'))
        return json_scanner_skip_value(scanner, error);
    if (!json_scanner_read_scalar(scanner, reader->zone, &text, error))
        return false;
    if (first != '"' && (slice_equals_string(text, "null") || slice_equals_string(text, "NaN")))
        text.size = 0;
    if (buffer->fingerprint)
        fingerprint_add_row(buffer->fingerprint, hash_text_value(text));
    else if (text.size > 0)
        spool_write(&buffer->items, &text, sizeof text);
    else
        return fail(error, ERROR_BAD_REQUEST, "the id is null or empty; every row needs an id");
    return true;
}

/* Appends a member's value as one row, or as all rows. */
static bool append_member(struct json_reader *reader, struct column_buffer *buffer,
                          struct error *error)
{
    const struct json_layout *layout = reader->file->state;
    bool has_item;

    if (!layout->is_single_object || json_scanner_peek(&reader->scanner) != '[')
        return append_row(reader, buffer, error);
    for (size_t i = 0; json_scanner_find_item(&reader->scanner, ']', i, &has_item, error); i++) {
        if (!has_item)
            return true;
        if (!append_row(reader, buffer, error))
            break;
    }
    return false;
}

/* Returns the column named `name`, or columns->count. Most objects have the order of the first. */
static size_t find_column(const struct name_list *columns, struct slice name, size_t member_index)
{
    size_t index = 0;

    if (member_index < columns->count && slice_equals(columns->names[member_index], name))
        return member_index;
    while (index < columns->count && !slice_equals(columns->names[index], name))
        index++;
    return index;
}

static bool locate_values(struct json_reader *reader, struct error *error)
{
    const struct name_list *columns = &reader->file->columns;
    struct json_scanner *scanner = &reader->scanner;
    struct slice name;
    bool has_member;

    if (json_scanner_peek(scanner) != '{')
        return fail(error, ERROR_BAD_REQUEST, "expected a JSON object, like the first row");
    memset(reader->values, 0, columns->count * sizeof *reader->values);
    for (size_t i = 0; json_scanner_find_item(scanner, '}', i, &has_member, error); i++) {
        if (!has_member)
            return true;
        if (!json_scanner_read_key(scanner, reader->zone, &name, error))
            break;
        size_t column = find_column(columns, name, i);
        if (column < columns->count && reader->values[column])
            return fail(error, ERROR_BAD_REQUEST, "the object has two members named \"%.*s\"",
                        SLICE_ARGS(name));
        if (column < columns->count)
            reader->values[column] = scanner->pointer;
        if (!json_scanner_skip_value(scanner, error))
            break;
    }
    return false;
}

static bool read_row(struct json_reader *reader, struct error *error)
{
    const struct json_layout *layout = reader->file->state;
    const char *row_start = reader->scanner.pointer;

    if (!layout->has_object_rows)
        reader->values[0] = row_start;
    if (layout->has_object_rows ? !locate_values(reader, error)
                                : !json_scanner_skip_value(&reader->scanner, error))
        return false;
    const char *row_end = reader->scanner.pointer;
    for (size_t i = 0; i < reader->columns->count; i++) {
        struct column_buffer *buffer = &reader->columns->buffers[i];
        const char *value = reader->values[buffer->column];
        reader->scanner.pointer = value ? value : row_end;
        if (!value && buffer->fingerprint)
            fingerprint_add_row(buffer->fingerprint, hash_text_value(slice_from_string("")));
        else if (value ? !append_member(reader, buffer, error)
                       : !fail(error, ERROR_BAD_REQUEST,
                               "the object has no such member; correct or remove that row"))
            return fail_in_column(buffer, error);
    }
    reader->scanner.pointer = row_end;
    return true;
}

static bool read_rows(struct json_reader *reader, struct error *error)
{
    const struct json_layout *layout = reader->file->state;

    for (size_t i = 0;; i++) {
        bool has_row = json_scanner_peek(&reader->scanner) != EOF;
        if (layout->is_single_list &&
            !json_scanner_find_item(&reader->scanner, ']', i, &has_row, error))
            return false;
        if (!has_row)
            return true;
        if (!read_row(reader, error))
            return false;
    }
}

bool json_read_columns(const struct input_file *file, struct input *const *inputs,
                       size_t input_count, msgpack_zone *zone, struct error *error)
{
    struct json_reader reader = {
        .scanner = make_scanner(file),
        .file = file,
        .columns = column_buffers_create(inputs, input_count, zone, error),
        .values = zone_allocate(zone, file->columns.count, sizeof *reader.values),
        .zone = zone,
    };

    if (!reader.columns || !reader.values)
        return fail_out_of_memory(error);
    for (size_t i = 0; i < reader.columns->count; i++) {
        struct column_buffer *buffer = &reader.columns->buffers[i];
        buffer->dtype = input_has_values(buffer->input) ? DTYPE_FLOAT64 : DTYPE_STR;
        buffer->input->from_text = input_has_values(buffer->input);
    }
    return (read_rows(&reader, error) || fail_at_line(file, &reader.scanner, error)) &&
           column_buffers_finish(reader.columns, zone, error);
}
