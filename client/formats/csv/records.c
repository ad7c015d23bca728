#include "client/formats/csv/records.h"

#include "client/formats/csv/table.h"

struct csv_record_reader {
    struct record_reader base;
    struct slice contents;
    struct csv_table table;
    struct csv_reader rows;
    struct record_member *members; /* One for each unreserved column. */
};

static bool read_record(struct record_reader *base, struct record *record, struct error *error)
{
    struct csv_record_reader *reader = (struct csv_record_reader *)base;
    const struct name_list *columns = &reader->table.columns;
    const struct csv_row *row = nullptr;
    size_t member_count = 0;

    while (!row && csv_reader_has_rows(&reader->rows))
        if (!csv_table_read_row(&reader->table, &reader->rows, &row, error))
            return false;
    if (!row)
        return true;
    for (size_t i = 0; i < columns->count; i++)
        if (!columns->is_reserved[i])
            reader->members[member_count++].text = row->cells[i];
    *record = (struct record){
        .line = row->start.line,
        .members = reader->members,
        .member_count = member_count,
        .progress = (double)(reader->rows.position.pointer - reader->contents.bytes) /
                    (double)reader->contents.size,
    };
    return true;
}

static void rewind_reader(struct record_reader *base)
{
    struct csv_record_reader *reader = (struct csv_record_reader *)base;
    const struct csv_table *table = &reader->table;

    csv_reader_close(&reader->rows);
    csv_reader_init(&reader->rows, table->body, table->end, table->separator);
}

static void close_reader(void *context)
{
    struct csv_record_reader *reader = context;

    csv_reader_close(&reader->rows);
}

static bool fail_missing_header(struct expected_names expected, struct error *error)
{
    error_set(error, ERROR_BAD_REQUEST,
              "the file is read as CSV, but has no header; add one with ");
    for (size_t i = 0; i < expected.count; i++)
        error_append(error, "%s\"%.*s\"", i ? ", " : "the columns ", SLICE_ARGS(expected.names[i]));
    return false;
}

static bool read_header(struct csv_record_reader *reader, const struct file *file,
                        const struct record_options *options, msgpack_zone *zone,
                        struct error *error)
{
    struct expected_names expected = {options->expected_names, options->expected_name_count};
    const struct name_list *columns = &reader->table.columns;
    size_t member_count = 0, numeric_column = SIZE_MAX;

    if (!csv_table_open(file, expected, zone, &reader->table, error))
        return false;
    if (!reader->table.header_line)
        return fail_missing_header(expected, error);
    reader->members = zone_allocate(zone, columns->count, sizeof *reader->members);
    if (!reader->members)
        return fail_out_of_memory(error);
    for (size_t i = 0; i < columns->count; i++) {
        if (columns->is_reserved[i])
            continue;
        reader->members[member_count++] = (struct record_member){.name = columns->names[i]};
        if (options->determines_decimal_mark(options->context, columns->names[i]))
            numeric_column = i;
    }
    reader->base.header = (struct record){
        .line = reader->table.header_line,
        .members = reader->members,
        .member_count = member_count,
    };
    reader->base.decimal_mark = csv_table_infer_decimal_mark(&reader->table, &numeric_column,
                                                             numeric_column != SIZE_MAX, SIZE_MAX);
    return true;
}

bool csv_open_records(const struct file *file, const struct record_options *options,
                      msgpack_zone *zone, struct record_reader **result, struct error *error)
{
    struct csv_record_reader *reader = zone_allocate(zone, 1, sizeof *reader);

    if (!reader || !msgpack_zone_push_finalizer(zone, close_reader, reader))
        return fail_out_of_memory(error);
    *reader = (struct csv_record_reader){
        .base = {.read = read_record, .rewind = rewind_reader},
        .contents = file->contents,
    };
    if (!read_header(reader, file, options, zone, error))
        return false;
    rewind_reader(&reader->base);
    *result = &reader->base;
    return true;
}
