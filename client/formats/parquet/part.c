#include "client/formats/parquet/part.h"

#include "client/formats/parquet/query.h"
#include "client/formats/python_json.h"

struct part_builder {
    struct parquet_part *part;
    msgpack_zone *zone;
    msgpack_sbuffer columns;     /* The storage of part->columns. */
    int64_t pending_child_count; /* Schema elements that belong to the last column. */
    json_t *pandas_metadata;
};

size_t parquet_part_find_column(const struct parquet_part *part, struct slice name)
{
    size_t index = 0;

    while (index < part->column_count && !slice_equals(part->columns[index].name, name))
        index++;
    return index;
}

bool fail_in_part(const struct parquet_part *part, struct error *error)
{
    if (*part->relative_path)
        error_prefix(error, "%s", part->relative_path);
    return false;
}

static bool add_column(struct part_builder *builder, struct slice name, struct slice type,
                       const char *expression, struct error *error)
{
    struct parquet_column column = {zone_copy_slice(builder->zone, name),
                                    zone_copy_slice(builder->zone, type).bytes, expression};

    if (!column.name.bytes || !column.type || !expression ||
        msgpack_sbuffer_write(&builder->columns, (const char *)&column, sizeof column) != 0)
        return fail_out_of_memory(error);
    builder->part->columns = (struct parquet_column *)builder->columns.data;
    builder->part->column_count++;
    return true;
}

/* The schema is a tree in preorder, whose root has no type. Its children are the columns. */
#define SCHEMA_COLUMNS                                                           \
    "coalesce(name, ''), "                                                       \
    "if(logical_type = 'Float16Type()', 'FLOAT16', coalesce(duckdb_type, '')), " \
    "if(column_id = 0, -1, coalesce(num_children, 0))::BIGINT"

static bool add_schema_elements(void *context, const struct query_vector *vectors, size_t row_count,
                                struct error *error)
{
    struct part_builder *builder = context;

    for (size_t row = 0; row < row_count; row++) {
        int64_t child_count = query_get_integer(vectors[2], row);
        if (child_count < 0)
            continue;
        if (builder->pending_child_count > 0)
            builder->pending_child_count--;
        else if (!add_column(
                     builder, query_get_text(vectors[0], row), query_get_text(vectors[1], row),
                     query_format(builder->zone, "#%zu", builder->part->column_count + 1), error))
            return false;
        builder->pending_child_count += child_count;
    }
    return true;
}

static bool store_row_count(void *context, const struct query_vector *vectors, size_t,
                            struct error *)
{
    struct parquet_part *part = context;

    part->row_count = query_get_integer(vectors[0], 0);
    return true;
}

static bool parse_pandas_metadata(void *context, const struct query_vector *vectors, size_t,
                                  struct error *error)
{
    struct part_builder *builder = context;
    struct slice text = query_get_text(vectors[0], 0);

    if (!text.bytes)
        return true;
    builder->pandas_metadata =
        python_json_parse(&(struct source_position){text.bytes, 1}, text.bytes + text.size, error);
    if (!builder->pandas_metadata)
        error_prefix(error, "the pandas metadata");
    return builder->pandas_metadata;
}

static struct slice get_json_text(const json_t *value)
{
    return (struct slice){json_string_value(value), json_string_length(value)};
}

/* Parquet stores a duration as a plain integer, whose unit differs between files. */
static void mark_timedeltas(struct parquet_part *part, const json_t *columns)
{
    for (size_t i = 0; i < json_array_size(columns); i++) {
        const json_t *column = json_array_get(columns, i);
        const char *dtype = json_string_value(json_object_get(column, "numpy_type"));
        if (!dtype || !(strstr(dtype, "timedelta64[") || strstr(dtype, "duration[")))
            continue;
        size_t index =
            parquet_part_find_column(part, get_json_text(json_object_get(column, "field_name")));
        if (index < part->column_count)
            part->columns[index].type = "TIMEDELTA";
    }
}

static void move_to_index(struct parquet_part *part, size_t index)
{
    if (index < part->index_count || index == part->column_count)
        return;
    struct parquet_column column = part->columns[index], *first = &part->columns[part->index_count];
    memmove(first + 1, first, (index - part->index_count++) * sizeof column);
    *first = column;
}

/* A RangeIndex is stored only as metadata. pandas ignores one of the wrong length, which
 * partitioning leaves in each part. */
static bool add_range_index(struct part_builder *builder, json_t *range, struct error *error)
{
    struct parquet_part *part = builder->part;
    json_int_t start, stop, step;

    if (json_unpack(range, "{s:I, s:I, s:I}", "start", &start, "stop", &stop, "step", &step) != 0 ||
        step == 0 ||
        ((__int128)stop - start + step - (step > 0 ? 1 : -1)) / step != part->row_count)
        return true;
    struct slice name = get_json_text(json_object_get(range, "name"));
    if (!name.bytes || parquet_part_find_column(part, name) < part->column_count)
        name = slice_from_string("");
    if (!add_column(
            builder, name, slice_from_string("BIGINT"),
            query_format(builder->zone, "(%lld + %lld * (row_number() OVER () - 1))", start, step),
            error))
        return false;
    move_to_index(part, part->column_count - 1);
    return true;
}

/* pyarrow's and Dask's names for an unnamed level. They outlive the metadata if another tool
 * rewrites the file. */
static bool is_unnamed_index(struct slice name)
{
    return strncmp(name.bytes, "__index_level_", strlen("__index_level_")) == 0 ||
           slice_equals_string(name, "__null_dask_index__");
}

static bool apply_pandas_metadata(struct part_builder *builder, struct error *error)
{
    struct parquet_part *part = builder->part;
    const json_t *levels = json_object_get(builder->pandas_metadata, "index_columns");

    mark_timedeltas(part, json_object_get(builder->pandas_metadata, "columns"));
    for (size_t i = 0; i < json_array_size(levels); i++) {
        json_t *level = json_array_get(levels, i);
        if (json_is_string(level))
            move_to_index(part, parquet_part_find_column(part, get_json_text(level)));
        else if (!add_range_index(builder, level, error))
            return false;
    }
    for (size_t i = 0; i < part->column_count; i++) {
        if (is_unnamed_index(part->columns[i].name)) {
            part->columns[i].name.size = 0;
            move_to_index(part, i);
        }
    }
    return true;
}

/* Decodes escapes such as "%2F" in place. */
static struct slice decode_percent_escapes(char *text)
{
    size_t size = 0;

    for (const char *next = text; *next; size++) {
        char byte = *next++;
        if (byte == '%' && parse_hex((struct slice){next, strnlen(next, 2)}, &byte, 1))
            next += 2;
        text[size] = byte;
    }
    return (struct slice){text, size};
}

/* Hive partitioning moves a column from the files to the names of their directories. */
static bool add_partition_columns(struct part_builder *builder, struct error *error)
{
    struct parquet_part *part = builder->part;
    char *path =
        (char *)zone_copy_slice(builder->zone, slice_from_string(part->relative_path)).bytes;

    if (!path)
        return fail_out_of_memory(error);
    for (char *value = strsep(&path, "/"); path; value = strsep(&path, "/")) {
        struct slice name = decode_percent_escapes(strsep(&value, "="));
        if (!value || parquet_part_find_column(part, name) < part->column_count)
            continue;
        const char *expression =
            strcmp(value, "__HIVE_DEFAULT_PARTITION__") == 0
                ? "NULL"
                : query_quote_text(builder->zone, decode_percent_escapes(value));
        if (!add_column(builder, name, slice_from_string("VARCHAR"), expression, error))
            return false;
    }
    return true;
}

bool parquet_part_describe(struct parquet_part *part, msgpack_zone *zone, struct error *error)
{
    struct part_builder builder = {.part = part, .zone = zone};
    bool ok = query_file(SCHEMA_COLUMNS, "parquet_schema", part->path, add_schema_elements,
                         &builder, error) &&
              query_file("num_rows::BIGINT", "parquet_file_metadata", part->path, store_row_count,
                         part, error) &&
              query_file("decode(any_value(value) FILTER (key = 'pandas'))", "parquet_kv_metadata",
                         part->path, parse_pandas_metadata, &builder, error) &&
              apply_pandas_metadata(&builder, error) && add_partition_columns(&builder, error) &&
              (msgpack_zone_push_finalizer(zone, free, part->columns) || fail_out_of_memory(error));

    if (!ok)
        msgpack_sbuffer_destroy(&builder.columns);
    json_decref(builder.pandas_metadata);
    return ok;
}
