#include "client/formats/csv/table.h"

#include <ctype.h>

#include "client/formats/csv/ambiguity.h"

static bool init_source(const struct file *file, struct csv_source *source, struct error *error)
{
    const struct csv_options *options = &source->options;

    source->options = csv_options_get(file);
    source->end = file->contents.bytes + file->contents.size;
    source->start = csv_advance_position((struct source_position){file->contents.bytes, 1},
                                         source->end, options->header_line);
    for (size_t i = 0; i < options->footer_line_count && source->end > source->start.pointer; i++)
        source->end = csv_find_last_line(source->start.pointer, source->end);
    const char *second_line = csv_find_next_line(source->start.pointer, source->end);
    if (options->header_line &&
        csv_trim_empty_cells(source->start.pointer, second_line) == source->start.pointer)
        return fail(
            error, ERROR_BAD_REQUEST,
            "--header-row: line %zu is empty, or after the last row; lines are counted from 1",
            options->header_line);
    return true;
}

/* pandas writes an index under an empty name, and names it "Unnamed: 0" when it reads it back. */
static bool is_pandas_index(struct slice name, size_t column)
{
    static constexpr char prefix[] = "Unnamed: 0";

    return (column == 0 && name.size == 0) || strncmp(name.bytes, prefix, sizeof prefix - 1) == 0;
}

static bool init_columns(const struct csv_dialect *dialect, msgpack_zone *zone,
                         struct csv_table *table, struct error *error)
{
    const struct csv_sample *sample = &dialect->sample;
    const struct csv_row *header = dialect->header ? &dialect->header->row : nullptr;
    size_t column_count = header ? header->trimmed_count : 1;

    /* Trailing cells that have neither a name nor a value are not columns. */
    for (const struct sampled_row *row = sample->rows; row < sample->end; row++)
        if (csv_sample_is_regular_row(sample, row) &&
            row->row.start.pointer >= table->body.pointer &&
            row->row.trimmed_count > column_count &&
            (!header || row->row.trimmed_count <= header->cell_count))
            column_count = row->row.trimmed_count;
    if (!name_list_init(&table->columns, "column", column_count ? column_count : 1, zone, error))
        return false;
    for (size_t i = 0; header && i < column_count; i++) {
        table->columns.names[i] = header->cells[i];
        table->columns.is_reserved[i] = column_count > 1 && is_pandas_index(header->cells[i], i);
    }
    return true;
}

bool csv_table_fail_summary_row(const struct csv_table *table, const char *evidence,
                                struct error *error)
{
    return fail(error, ERROR_BAD_REQUEST,
                "line %zu looks like a summary of the preceding rows, because it %s; specify "
                "--skip-footer %zu to skip it, or --skip-footer 0 if it is data",
                csv_advance_position(table->body, table->last_row, SIZE_MAX).line, evidence,
                table->footer_line_count + 1);
}

bool csv_is_summary_label(struct slice label)
{
    static const char *const keywords[] = {"total", "totals",  "grand total", "sum",
                                           "all",   "overall", "mean",        "average",
                                           "avg",   "median",  "std"};

    label.size -= label.size && label.bytes[label.size - 1] == ':';
    return csv_cell_find_keyword(label, keywords, COUNT_OF(keywords)) >= 0;
}

static bool has_summary_label(const struct csv_row *row)
{
    const struct slice *first = row->cells;

    if (row->trimmed_count == 0)
        return false;
    while (first < row->cells + row->trimmed_count - 1 && first->size == 0)
        first++;
    return csv_is_summary_label(*first);
}

/* Reads one line, and returns whether it is a comment. Otherwise sets what its label indicates. */
static bool inspect_line(struct csv_table *table, const char *line, const struct csv_row *first_row,
                         bool *is_summary)
{
    struct csv_reader reader;
    const struct csv_row *row = &reader.row;

    csv_reader_init(&reader, (struct source_position){line, 0},
                    csv_find_next_line(line, table->end), table->separator);
    /* The end of a quoted cell that spans lines may be invalid by itself. */
    bool is_valid = csv_reader_read_row(&reader, &(struct error){}) && row->cell_count > 0;
    bool is_comment = is_valid && csv_row_is_comment(row);
    if (is_valid && !is_comment) {
        *is_summary = has_summary_label(row) && !has_summary_label(first_row);
        enum cell_kind kind = csv_cell_classify(row->cells[0]),
                       first_kind = csv_cell_classify(first_row->cells[0]);
        table->lacks_last_id = (kind == CELL_EMPTY && first_kind != CELL_EMPTY) ||
                               (kind == CELL_TEXT && first_kind == CELL_NUMBER);
    }
    csv_reader_close(&reader);
    return is_comment;
}

/* Sets the members of `table` that describe its last row. Fails if that row has a label such as
 * "Total" and `first_row` does not. */
static bool check_summary_label(struct csv_table *table, const struct csv_row *first_row,
                                struct error *error)
{
    const char *body = table->body.pointer, *line = csv_find_last_line(body, table->end);
    bool is_summary = false;

    table->footer_line_count = table->options.footer_line_count;
    if (table->options.has_footer_line_count && table->footer_line_count == 0)
        return true;
    for (; line > body && inspect_line(table, line, first_row, &is_summary);
         table->footer_line_count++)
        line = csv_find_last_line(body, line);
    table->last_row = line;
    return !is_summary || csv_table_fail_summary_row(table, "is labeled as one", error);
}

bool csv_table_open(const struct file *file, struct expected_names expected, msgpack_zone *zone,
                    struct csv_table *table, struct error *error)
{
    const struct csv_dialect *dialect;
    struct csv_source source;

    if (!init_source(file, &source, error) ||
        !csv_dialect_infer(&source, expected, zone, &dialect, error) ||
        !csv_check_header_ambiguity(dialect, &source.options, error))
        return false;
    const struct csv_sample *sample = &dialect->sample;
    const struct sampled_row *header = dialect->header;
    const struct sampled_row *first =
        dialect->first_data_row ? dialect->first_data_row : sample->rows;
    *table = (struct csv_table){
        .separator = sample->separator,
        .header_line = header ? header->row.start.line : 0,
        .header_end_line = header ? header->end.line : 1,
        .typical_cell_count = sample->typical->row.cell_count,
        .has_hash_prefixed_rows =
            first->row.has_comment_prefix && sample->typical->row.has_comment_prefix,
        .has_ambiguous_commas = dialect->has_ambiguous_commas,
        .may_have_default_names = !header && !source.options.is_headerless &&
                                  first->has_default_names &&
                                  first->number_count == first->row.cell_count,
        .is_all_values = sample->is_all_values,
        .has_row_names = header && header->is_above_row_names,
        .options = source.options,
        .body = header ? header->end : first->row.start,
        .end = source.end,
        .footer = source.end,
    };
    table->body =
        csv_advance_position(table->body, table->end, source.options.header_last_line + 1);
    /* Blank lines at the end of a one-column table are not missing values. */
    while (table->typical_cell_count == 1 && table->end > table->body.pointer &&
           isspace((unsigned char)table->end[-1]))
        table->end--;
    table->padding = sample->has_printed_floats
                         ? table->end
                         : csv_find_last_line(table->body.pointer, table->end);
    if (!init_columns(dialect, zone, table, error))
        return false;
    if (header && !header->is_comment && source.options.repeated_header != REPEATED_HEADER_DATA)
        table->distinct_header = table->columns.names;
    return !dialect->first_data_row || check_summary_label(table, &first->row, error);
}

static bool check_cell_count(const struct csv_table *table, const struct csv_row *row,
                             struct error *error)
{
    size_t column_count = table->columns.count, cell_count = row->cell_count;

    if (cell_count == column_count ||
        (cell_count == table->typical_cell_count && cell_count > column_count &&
         row->trimmed_count <= column_count))
        return true;
    error_set(error, ERROR_BAD_REQUEST, "line %zu: the row has %zu cell%s, but ", row->start.line,
              cell_count, cell_count == 1 ? "" : "s");
    if (table->header_line)
        error_append(error, "the header on line %zu has %zu", table->header_line, column_count);
    else
        error_append(error, "the other rows have %zu", column_count);
    if (cell_count > column_count)
        error_append(error, "; name every column, and quote cells that contain '%c'",
                     table->separator);
    else if (table->columns.names[cell_count].size)
        error_append(error, "; column \"%.*s\" is missing",
                     SLICE_ARGS(table->columns.names[cell_count]));
    else
        error_append(error, "; column #%zu is missing", cell_count);
    if (table->header_line && cell_count == column_count + 1 && row->start.line == table->body.line)
        error_append(error, "; if the first column holds R's row names, specify --header-row %zu%s",
                     table->header_line, table->separator == ',' ? " --decimal ." : "");
    return false;
}

static bool skip_empty_row(const struct csv_table *table, const struct csv_row *row,
                           struct error *error)
{
    size_t line = row->start.line;

    if (table->columns.count == 1)
        return fail(error, ERROR_BAD_REQUEST,
                    "line %zu: an empty line in a one-column file is a missing value; add the "
                    "value, or remove the line",
                    line);
    /* A row of only separators is pandas' row of NaN, or a spreadsheet's trailing padding. */
    if (!table->is_all_values || row->cell_count != table->typical_cell_count ||
        row->start.pointer > table->padding)
        return true;
    return fail(error, ERROR_BAD_REQUEST,
                "line %zu: every value of the row is missing; add the values, or remove the row",
                line);
}

/* --header-row does not skip a repetition of only numbers, because it could be data. */
static bool skip_repeated_header(const struct csv_table *table, size_t line, struct error *error)
{
    if (table->options.repeated_header == REPEATED_HEADER_SKIP)
        return true;
    error_set(error, ERROR_BAD_REQUEST,
              "line %zu repeats the header on line %zu, as an appended file does; ", line,
              table->header_line);
    for (size_t i = 0; i < table->columns.count; i++) {
        if (csv_cell_classify(table->columns.names[i]) != CELL_NUMBER) {
            error_append(error, "specify --header-row %zu to skip every repetition",
                         table->header_line);
            return table->options.header_line != 0;
        }
    }
    error_append(error, "specify --repeated-header skip to skip every repetition, or "
                        "--repeated-header data if such rows are data");
    return false;
}

/* True for "# of items,1,5" in a table of three columns. */
static bool has_value_after_first_cell(const struct csv_table *table, const struct csv_row *row)
{
    for (size_t i = 1; row->cell_count == table->typical_cell_count && i < row->cell_count; i++)
        if (csv_cell_kind_is_value(csv_cell_classify(row->cells[i])))
            return true;
    return false;
}

bool csv_table_read_row(const struct csv_table *table, struct csv_reader *reader,
                        const struct csv_row **row, struct error *error)
{
    const struct csv_row *current = &reader->row;

    *row = nullptr;
    if (!csv_reader_read_row(reader, error))
        return false;
    if (current->trimmed_count == 0)
        return skip_empty_row(table, current, error);
    bool is_comment = csv_row_is_comment(current);
    if (is_comment && !has_value_after_first_cell(table, current))
        return true;
    if (current->has_comment_prefix && (is_comment || !table->has_hash_prefixed_rows) &&
        !csv_cell_is_missing(current->cells[0]))
        return csv_fail_ambiguous_comment(current->start.line, error);
    if (table->distinct_header &&
        csv_row_starts_with(current, table->distinct_header, table->columns.count))
        return skip_repeated_header(table, current->start.line, error);
    *row = current;
    return check_cell_count(table, current, error);
}

char csv_table_infer_decimal_mark(const struct csv_table *table, const size_t *columns,
                                  size_t column_count, size_t row_count_max)
{
    struct csv_reader reader;
    struct error ignored_error; /* The pass that reads the values reports it. */
    const struct csv_row *row;
    bool has_point = false, has_comma = false; /* In any column. */
    char mark = table->options.decimal_mark;

    csv_reader_init(&reader, table->body, table->end, table->separator);
    for (size_t row_count = 0; !mark && row_count < row_count_max && csv_reader_has_rows(&reader) &&
                               csv_table_read_row(table, &reader, &row, &ignored_error);
         row_count++) {
        if (!row)
            continue;
        for (size_t i = 0; !mark && i < column_count; i++)
            mark = csv_cell_infer_decimal_mark(row->cells[columns[i]]);
        for (size_t i = 0; row_count < DECIMAL_MARK_SAMPLE_ROWS && i < table->columns.count; i++) {
            char cell_mark = csv_cell_infer_decimal_mark(row->cells[i]);
            has_point |= cell_mark == '.';
            has_comma |= cell_mark == ',' && table->separator != ',';
        }
    }
    csv_reader_close(&reader);
    if (mark)
        return mark;
    if (has_point != has_comma)
        return has_comma ? ',' : '.';
    /* Locales that separate cells with semicolons write 1236 as "1.236". */
    return has_comma || table->separator == ';' ? '\0' : '.';
}
