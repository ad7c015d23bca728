/* Parquet: a file, or a directory of parts. DuckDB decodes it.
 *
 *     columns -> dataset -> part     read inputs; list the parts; read one part's footer
 *     query                          load DuckDB, and run SQL on one file */
#include "client/formats/csv/table.h"
#include "client/formats/decompression_limit.h"
#include "client/formats/json/records.h"
#include "client/formats/parquet/columns.h"
#include "client/formats/parquet/dataset.h"
#include "client/formats/parquet/query.h"
#include "client/formats/spool.h"

static bool detect_parquet(const struct file *file)
{
    return file->is_directory || file_has_signature(file, PARQUET_SIGNATURE);
}

struct summary_labels {
    bool has_rows, is_on_first_row, is_on_last_row;
};

static bool find_summary_labels(void *context, const struct query_vector *vectors, size_t row_count,
                                struct error *)
{
    struct summary_labels *labels = context;

    if (row_count == 0)
        return true;
    if (!labels->has_rows)
        labels->is_on_first_row = csv_is_summary_label(query_get_text(*vectors, 0));
    labels->is_on_last_row = csv_is_summary_label(query_get_text(*vectors, row_count - 1));
    labels->has_rows = true;
    return true;
}

/* pandas stores the margin of a pivot table as a last row with the index "All". */
static bool check_margin(const struct file *file, const struct parquet_part *part,
                         struct error *error)
{
    struct csv_options options = csv_options_get(file);
    struct summary_labels labels = {};

    if (part->index_count == 0 || strcmp(part->columns->type, "VARCHAR") != 0 ||
        (options.has_footer_line_count && options.footer_line_count == 0))
        return true;
    if (!query_file(part->columns->expression, "read_parquet", part->path, find_summary_labels,
                    &labels, error))
        return false;
    return !labels.is_on_last_row || labels.is_on_first_row ||
           fail(error, ERROR_BAD_REQUEST,
                "the index labels the last row as a summary of the preceding rows; save the table "
                "without that row, or specify --skip-footer 0 if it is data");
}

static bool open_table(struct input_file *file, const struct slice *, size_t, msgpack_zone *zone,
                       struct error *error)
{
    struct parquet_dataset *dataset = zone_allocate(zone, 1, sizeof *dataset);

    if (!dataset)
        return fail_out_of_memory(error);
    if (!parquet_dataset_open(&file->file, zone, dataset, error) ||
        !name_list_init(&file->columns, "column", dataset->parts->column_count, zone, error))
        return false;
    for (size_t i = 0; i < file->columns.count; i++)
        file->columns.names[i] = dataset->parts->columns[i].name;
    file->index_count = dataset->parts->index_count;
    file->has_undefined_order = dataset->has_undefined_order;
    file->state = dataset;
    return file->file.is_directory || check_margin(&file->file, dataset->parts, error);
}

/* Returns the SQL for a row's named columns as a JSON object. */
static const char *format_object_expression(const struct parquet_part *part, msgpack_zone *zone)
{
    const char **arguments = zone_allocate(zone, part->column_count, 2 * sizeof *arguments);
    size_t count = 0;

    for (size_t i = 0; arguments && i < part->column_count; i++) {
        const struct parquet_column *column = &part->columns[i];
        if (column->name.size == 0)
            continue;
        /* DuckDB's conversion of a decimal to a double is not correctly rounded. */
        bool is_decimal = strncmp(column->type, "DECIMAL", strlen("DECIMAL")) == 0;
        arguments[count++] = query_quote_text(zone, column->name);
        arguments[count++] =
            query_format(zone, "%s%s", column->expression, is_decimal ? "::VARCHAR" : "");
    }
    const char *list = arguments ? query_join(zone, arguments, count) : nullptr;
    return list ? query_format(zone, "json_object(%s)::VARCHAR || chr(10)", list) : nullptr;
}

static bool append_lines(void *context, const struct query_vector *vectors, size_t row_count,
                         struct error *error)
{
    struct spool *lines = context;

    for (size_t row = 0; row < row_count; row++) {
        struct slice line = query_get_text(*vectors, row);
        spool_write(lines, line.bytes, line.size);
    }
    return check_decompressed_size(lines->size, error);
}

/* The rows are converted to JSON Lines, so a record's line is its row number. */
static bool open_records(const struct file *file, const struct record_options *options,
                         msgpack_zone *zone, struct record_reader **reader, struct error *error)
{
    struct parquet_dataset dataset;
    struct file converted = *file;
    struct spool lines = {};
    bool ok = parquet_dataset_open(file, zone, &dataset, error);

    for (size_t i = 0; ok && i < dataset.part_count; i++)
        ok = query_file(format_object_expression(&dataset.parts[i], zone), "read_parquet",
                        dataset.parts[i].path, append_lines, &lines, error) ||
             fail_in_part(&dataset.parts[i], error);
    ok = ok && spool_finish(&lines, zone, &converted.contents, error);
    spool_discard(&lines);
    return ok && json_open_records(&converted, options, zone, reader, error);
}

const struct file_format parquet_format = {
    .name = "Parquet",
    .detect = detect_parquet,
    .open = open_table,
    .read = parquet_read_columns,
    .is_table = true,
    .open_records = open_records,
};
