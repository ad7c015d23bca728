#include "client/formats/csv/columns.h"

#include "client/formats/csv/ambiguity.h"
#include "client/formats/csv/scan.h"
#include "client/formats/csv/summary.h"

bool csv_open_columns(struct input_file *file, const struct slice *expected_names,
                      size_t expected_name_count, msgpack_zone *zone, struct error *error)
{
    struct csv_table *table = zone_allocate(zone, 1, sizeof *table);

    if (!table)
        return fail_out_of_memory(error);
    if (!csv_table_open(&file->file, (struct expected_names){expected_names, expected_name_count},
                        zone, table, error))
        return csv_fail_with_option_scope(error);
    file->columns = table->columns;
    file->is_headerless = !table->header_line;
    /* R quotes the header, and pandas does not. */
    file->has_r_row_names = file_has_signature(&file->file, FILE_SIGNATURE("\""));
    file->state = table;
    return true;
}

static bool is_column_selected(const struct csv_query *query, size_t column)
{
    for (size_t i = 0; i < query->input_count; i++)
        for (size_t j = 0; j < query->inputs[i]->column_count; j++)
            if (query->inputs[i]->columns[j] == column &&
                query->inputs[i]->kind != INPUT_FINGERPRINTS)
                return true;
    return false;
}

/* Selecting the cells on both sides of the comma shows that it is a separator, unless the selector
 * may be one name such as "mass, kg". Selecting the only column shows that it is a decimal mark. */
static bool is_comma_ambiguity_resolved(const struct csv_query *query)
{
    const struct input *first = query->inputs[0];
    const char *selector = first->selector;

    if (query->table->separator != ',')
        return !selector && first->kind != INPUT_MATRIX;
    if (query->table->header_line && selector && selector[0] != '#' && first->column_count > 1)
        return false;
    return is_column_selected(query, 0) && is_column_selected(query, 1);
}

/* The first rows almost always determine the decimal mark. A later number with the other mark fails
 * the scan, so the remaining rows are searched only after a failure. */
static bool infer_decimal_mark_and_scan(struct csv_query *query,
                                        struct csv_skipped_rows *skipped_rows, msgpack_zone *zone,
                                        struct error *error)
{
    const struct csv_table *table = query->table;
    size_t capacity = 0, column_count = 0;

    for (size_t i = 0; i < query->input_count; i++)
        capacity += query->inputs[i]->column_count;
    size_t *columns = zone_allocate(zone, capacity, sizeof *columns);
    if (!columns)
        return fail_out_of_memory(error);
    for (size_t i = 0; i < query->input_count; i++)
        for (size_t j = 0; j < query->inputs[i]->column_count; j++)
            if (input_has_values(query->inputs[i]))
                columns[column_count++] = query->inputs[i]->columns[j];

    char sampled_mark =
        csv_table_infer_decimal_mark(table, columns, column_count, DECIMAL_MARK_SAMPLE_ROWS);
    query->decimal_mark = sampled_mark;
    if (csv_scan_table(query, skipped_rows, zone, error))
        return true;
    query->decimal_mark = csv_table_infer_decimal_mark(table, columns, column_count, SIZE_MAX);
    return query->decimal_mark != sampled_mark && csv_scan_table(query, skipped_rows, zone, error);
}

/* Rejects the ambiguities that a selection of columns could have resolved, but did not. */
static bool check_selection(const struct csv_query *query, struct error *error)
{
    const struct csv_table *table = query->table;
    struct input *const *inputs = query->inputs;

    for (size_t i = 0; i < query->input_count; i++)
        if (table->may_have_default_names && inputs[i]->spec && !inputs[i]->selector &&
            (table->columns.count == 1 || inputs[i]->kind == INPUT_MATRIX))
            return csv_fail_ambiguous_header(table->body.line, error);
    if (table->has_ambiguous_commas && inputs[0]->spec && !is_comma_ambiguity_resolved(query))
        return fail(error, ERROR_BAD_REQUEST,
                    "line %zu: the comma could be a separator or a decimal comma; specify "
                    "--delimiter , or --decimal ,",
                    table->body.line);
    return true;
}

bool csv_read_columns(const struct input_file *file, struct input *const *inputs,
                      size_t input_count, msgpack_zone *zone, struct error *error)
{
    struct csv_table *table = file->state;
    struct csv_query query = {.table = table, .inputs = inputs, .input_count = input_count};

    return (check_selection(&query, error) &&
            infer_decimal_mark_and_scan(&query, &table->skipped_rows, zone, error) &&
            csv_check_summary_values(&query, error)) ||
           csv_fail_with_option_scope(error);
}
