#include "client/formats/parquet/columns.h"

#include "client/formats/column_buffer.h"
#include "client/formats/decompression_limit.h"
#include "client/formats/parquet/dataset.h"
#include "client/formats/parquet/query.h"

/* The `type` of struct parquet_column, for each dtype that a column of values can have. */
static const char *const type_names[] = {
    [DTYPE_FLOAT64] = "DOUBLE",  [DTYPE_FLOAT32] = "FLOAT",  [DTYPE_FLOAT16] = "FLOAT16",
    [DTYPE_INT8] = "TINYINT",    [DTYPE_INT16] = "SMALLINT", [DTYPE_INT32] = "INTEGER",
    [DTYPE_INT64] = "BIGINT",    [DTYPE_UINT8] = "UTINYINT", [DTYPE_UINT16] = "USMALLINT",
    [DTYPE_UINT32] = "UINTEGER", [DTYPE_UINT64] = "UBIGINT", [DTYPE_BOOL] = "BOOLEAN",
};

/* The length of a timestamp's text at each precision, from days to nanoseconds. */
static constexpr int64_t TIMESTAMP_LENGTHS[] = {10, 19, 23, 26, 29};

struct scan {
    const struct parquet_dataset *dataset;
    struct column_buffers *columns;
    int64_t *timestamp_lengths; /* For each buffer, or 0 if its column is not a timestamp. */
    msgpack_zone *zone;
    int64_t row_count;     /* Read from the current part. */
    uint64_t decoded_size; /* Of all parts, in bytes. */
};

static bool is_nested(const char *type)
{
    return strchr(type, '[') || strstr(type, "STRUCT(") || strstr(type, "MAP(");
}

static bool has_time_zone(const char *type)
{
    return strstr(type, "WITH TIME ZONE") || strstr(type, "TZ");
}

/* Returns the SQL for a timestamp's text, with nine decimals. */
static const char *format_timestamp_expression(const struct parquet_column *column,
                                               msgpack_zone *zone)
{
    return query_format(zone, "strftime(%s, '%%Y-%%m-%%d %%H:%%M:%%S.%%n')", column->expression);
}

static bool extend_timestamp_length(void *context, const struct query_vector *vectors, size_t,
                                    struct error *)
{
    int64_t *length = context;

    for (size_t i = 0; i < COUNT_OF(TIMESTAMP_LENGTHS) && *length < query_get_integer(*vectors, 0);
         i++)
        *length = TIMESTAMP_LENGTHS[i];
    return true;
}

/* As in pandas' CSV, all timestamps of a column have the coarsest precision that loses nothing. */
static bool measure_timestamps(struct scan *scan, size_t index, struct error *error)
{
    const struct parquet_dataset *dataset = scan->dataset;
    int64_t *length = &scan->timestamp_lengths[index];

    *length = TIMESTAMP_LENGTHS[0];
    for (size_t i = 0; i < dataset->part_count; i++) {
        const struct parquet_part *part = &dataset->parts[i];
        const char *text = format_timestamp_expression(
            &part->columns[scan->columns->buffers[index].column], scan->zone);
        if (!text)
            return fail_out_of_memory(error);
        if (!query_file(query_format(scan->zone,
                                     "coalesce(max(length(rtrim(%s, '0.: '))), 0)::BIGINT", text),
                        "read_parquet", part->path, extend_timestamp_length, length, error))
            return fail_in_part(part, error);
    }
    return true;
}

static bool check_same_type(const struct parquet_dataset *dataset, size_t column,
                            struct error *error)
{
    const struct parquet_part *first = dataset->parts;

    for (const struct parquet_part *part = first; part < first + dataset->part_count; part++)
        if (strcmp(part->columns[column].type, first->columns[column].type) != 0)
            return fail(error, ERROR_BAD_REQUEST,
                        "the type is %s in %s, but %s in %s; save all parts with one type",
                        first->columns[column].type, first->relative_path,
                        part->columns[column].type, part->relative_path);
    return true;
}

/* pandas' index is invisible to most users, and a polars file of the same table has none. */
static bool check_value_selector(const struct column_buffer *buffer, struct error *error)
{
    const struct input *input = buffer->input;
    struct slice name = input->file->columns.names[buffer->column];

    if (input->file->index_count == 0 || !input->selector || !strchr(input->selector, '#') ||
        memchr(name.bytes, '#', name.size))
        return true;
    return fail(error, ERROR_BAD_REQUEST,
                "a position is ambiguous, because it may or may not count the pandas index; select "
                "the column by name");
}

/* Sets the dtype in which a column is read. It stays DTYPE_NONE if the column is skipped. */
static bool plan_column(struct scan *scan, size_t index, struct error *error)
{
    struct column_buffer *buffer = &scan->columns->buffers[index];
    const char *type = scan->dataset->parts->columns[buffer->column].type;
    int stored = slice_find_index(slice_from_string(type), type_names, COUNT_OF(type_names));
    enum dtype dtype = stored < 0 ? DTYPE_NONE : (enum dtype)stored;

    scan->timestamp_lengths[index] = 0;
    if (is_nested(type))
        return buffer->fingerprint ||
               fail(error, ERROR_BAD_REQUEST,
                    "the type is %s, a list or a struct; save one column for each element", type);
    buffer->dtype = DTYPE_STR;
    if (!check_same_type(scan->dataset, buffer->column, error))
        return buffer->fingerprint; /* Text has a fingerprint whatever its type. */
    if (input_has_values(buffer->input)) {
        buffer->dtype = dtype;
        return dtype != DTYPE_NONE
                   ? check_value_selector(buffer, error)
                   : fail(error, ERROR_BAD_REQUEST,
                          "the type is %s, not a binary float or an integer; save it as float64",
                          type);
    }
    if (dtype_is_integer(dtype) && dtype != DTYPE_UINT64)
        buffer->dtype = DTYPE_INT64;
    else if (dtype_is_float(dtype) && buffer->fingerprint)
        buffer->dtype = DTYPE_FLOAT64;
    return strncmp(type, "TIMESTAMP", strlen("TIMESTAMP")) != 0 ||
           measure_timestamps(scan, index, error);
}

/* The cast fixes the layout of the result's vector, whatever the file contains. */
static const char *format_column_expression(const struct scan *scan, size_t index,
                                            const struct parquet_part *part)
{
    const struct column_buffer *buffer = &scan->columns->buffers[index];
    const struct parquet_column *column = &part->columns[buffer->column];
    enum dtype dtype = buffer->dtype == DTYPE_FLOAT16 ? DTYPE_FLOAT32 : buffer->dtype;
    int length = (int)scan->timestamp_lengths[index];

    if (dtype == DTYPE_NONE)
        return "NULL";
    if (length == 0)
        return query_format(scan->zone, "%s::%s", column->expression,
                            dtype == DTYPE_STR ? "VARCHAR" : type_names[dtype]);
    const char *text = format_timestamp_expression(column, scan->zone);
    /* With a time zone, pandas chooses 0, 6 or 9 decimals for each value. */
    if (text && has_time_zone(column->type))
        return query_format(scan->zone, "regexp_replace(%s, '([.]0{9}|000)$', '') || '+00:00'",
                            text);
    return text ? query_format(scan->zone, "left(%s, %d)", text, length) : nullptr;
}

static struct value_hash hash_row(enum dtype dtype, struct query_vector vector, size_t row)
{
    if (query_is_null(vector, row))
        return hash_text_value(slice_from_string(""));
    if (dtype == DTYPE_STR)
        return hash_text_value(query_get_text(vector, row));
    return dtype == DTYPE_INT64 ? hash_integer_value(query_get_integer(vector, row))
                                : hash_double_value(((const double *)vector.values)[row]);
}

static bool append_rows(struct scan *scan, struct column_buffer *buffer, struct query_vector vector,
                        size_t row_count, struct error *error)
{
    size_t previous_size = buffer->items.size;

    for (size_t row = 0; vector.validity && row < row_count; row++)
        if (query_is_null(vector, row))
            return fail(error, ERROR_BAD_REQUEST,
                        "the value at index %s is null, which is also how pandas stores NaN; "
                        "correct or remove that row",
                        format_count((uint64_t)scan->row_count + row).text);
    if (buffer->dtype == DTYPE_STR) {
        for (size_t row = 0; row < row_count; row++) {
            struct slice id = zone_copy_slice(scan->zone, query_get_text(vector, row));
            if (!id.bytes)
                return fail_out_of_memory(error);
            spool_write(&buffer->items, &id, sizeof id);
            scan->decoded_size += id.size;
        }
    } else if (buffer->dtype == DTYPE_FLOAT16) {
        /* Exact, because DuckDB has widened the value from float16. */
        for (size_t row = 0; row < row_count; row++)
            spool_write(&buffer->items, &(_Float16){(_Float16)((const float *)vector.values)[row]},
                        sizeof(_Float16));
    } else {
        spool_write(&buffer->items, vector.values, row_count * dtype_get_item_size(buffer->dtype));
    }
    buffer->shape.axes[0] += (int64_t)row_count;
    scan->decoded_size += buffer->items.size - previous_size;
    return true;
}

static bool append_chunk(void *context, const struct query_vector *vectors, size_t row_count,
                         struct error *error)
{
    struct scan *scan = context;

    for (size_t i = 0; i < scan->columns->count; i++) {
        struct column_buffer *buffer = &scan->columns->buffers[i];
        if (!buffer->fingerprint && !append_rows(scan, buffer, vectors[i], row_count, error))
            return fail_in_column(buffer, error);
        for (size_t row = 0; buffer->fingerprint && buffer->dtype && row < row_count; row++)
            fingerprint_add_row(buffer->fingerprint, hash_row(buffer->dtype, vectors[i], row));
    }
    scan->row_count += (int64_t)row_count;
    return check_decompressed_size(scan->decoded_size, error);
}

static bool scan_part(struct scan *scan, const struct parquet_part *part, struct error *error)
{
    size_t count = scan->columns->count;
    const char **expressions = zone_allocate(scan->zone, count, sizeof *expressions);

    if (!expressions)
        return fail_out_of_memory(error);
    for (size_t i = 0; i < count; i++)
        expressions[i] = format_column_expression(scan, i, part);
    scan->row_count = 0;
    return query_file(query_join(scan->zone, expressions, count), "read_parquet", part->path,
                      append_chunk, scan, error) &&
           (scan->row_count == part->row_count ||
            fail(error, ERROR_BAD_REQUEST,
                 "the footer declares %jd rows, but the file has %jd; copy or save it again",
                 (intmax_t)part->row_count, (intmax_t)scan->row_count));
}

bool parquet_read_columns(const struct input_file *file, struct input *const *inputs,
                          size_t input_count, msgpack_zone *zone, struct error *error)
{
    struct scan scan = {
        .dataset = file->state,
        .columns = column_buffers_create(inputs, input_count, zone, error),
        .zone = zone,
    };

    if (!scan.columns)
        return false;
    scan.timestamp_lengths = zone_allocate(zone, scan.columns->count, sizeof(int64_t));
    if (!scan.timestamp_lengths)
        return fail_out_of_memory(error);
    for (size_t i = 0; i < scan.columns->count; i++)
        if (!plan_column(&scan, i, error))
            return fail_in_column(&scan.columns->buffers[i], error);
    for (size_t i = 0; scan.columns->count > 0 && i < scan.dataset->part_count; i++)
        if (!scan_part(&scan, &scan.dataset->parts[i], error))
            return fail_in_part(&scan.dataset->parts[i], error);
    return column_buffers_finish(scan.columns, zone, error);
}
