#include "client/formats/csv/ambiguity.h"

#include <ctype.h>

#include "client/formats/csv/numeric_names.h"

constexpr size_t TITLE_ROWS_MAX = 3;

bool csv_fail_ambiguous_comment(size_t line, struct error *error)
{
    return fail(error, ERROR_BAD_REQUEST,
                "line %zu could be a comment or a row; remove it if it is a comment, otherwise "
                "quote its first cell",
                line);
}

bool csv_fail_ambiguous_header(size_t line, struct error *error)
{
    return fail(error, ERROR_BAD_REQUEST,
                "line %zu could be a header or data; specify --header-row %zu if it is the header, "
                "otherwise --no-header, or the header's line if there is one above",
                line, line);
}

static bool fail_ambiguous_title(size_t line, struct error *error)
{
    return fail(error, ERROR_BAD_REQUEST,
                "line %zu could be a title or a row; remove it if it is a title, otherwise specify "
                "--no-header",
                line);
}

static bool is_followed_by_blank_line(const struct csv_sample *sample,
                                      const struct sampled_row *row)
{
    return row + 1 < sample->end && row->end.pointer != row[1].row.start.pointer &&
           !row[1].is_comment;
}

/* Any sentence splits at spaces, so with that separator the form of a cell also includes whether it
 * is a capitalized word, and distinguishes "3", "3,5" and the "3," of "Run 3, final". */
static int get_cell_form(const struct csv_sample *sample, const struct sampled_row *row,
                         size_t column)
{
    const char *cell = row->row.cells[column].bytes, *mark = strpbrk(cell, ".,");
    int style = row->kinds[column] == CELL_NUMBER && mark
                    ? 1 + !mark[1]
                    : isupper((unsigned char)*cell) && !strchr(cell, ' ');

    return (int)row->kinds[column] * 3 + (sample->separator == ' ' ? style : 0);
}

/* Whether the cell of `first` in `column` differs in form from all cells below it, except in
 * directly following lines that may belong to the same title or header. */
static bool is_outlier_cell(const struct csv_sample *sample, const struct sampled_row *first,
                            size_t column)
{
    size_t similar_count = 1, different_count = 0;

    for (const struct sampled_row *row = first + 1; row < sample->end; row++) {
        if (row->is_comment || column >= row->row.cell_count)
            continue;
        if (get_cell_form(sample, row, column) != get_cell_form(sample, first, column))
            different_count += row->kinds[column] != CELL_EMPTY;
        else if (different_count > 0 || ++similar_count > TITLE_ROWS_MAX)
            return false;
    }
    return different_count >= similar_count;
}

/* A title such as "Run 3 of 5" or "Test set, 2026" may have as many cells as a data row. */
static bool may_be_title(const struct csv_sample *sample, const struct sampled_row *first)
{
    const char *start = first->row.start.pointer;
    bool has_outlier = false;

    if (first->value_count == first->row.trimmed_count || first + 1 == sample->end)
        return false;
    /* Among ids, "ab12" is as ordinary as the value-like "12ab". */
    for (size_t i = 0; i < first->row.cell_count; i++)
        if (sample->separator == ' ' ||
            (first->kinds[i] == CELL_TEXT && !strpbrk(first->row.cells[i].bytes, "0123456789")))
            has_outlier |= is_outlier_cell(sample, first, i);
    /* A quoted cell indicates that a CSV writer produced the line. */
    return (has_outlier && !memchr(start, '"', (size_t)(first->end.pointer - start))) ||
           is_followed_by_blank_line(sample, first) >
               is_followed_by_blank_line(sample, first + 1) ||
           (sample->separator == ',' &&
            first->has_unspaced_comma < sample->end[-1].has_unspaced_comma);
}

/* Whether `row` has no entry, or a level's name, in a column that may be a pandas index. */
static bool lacks_index(const struct csv_sample *sample, const struct sampled_row *row,
                        const struct sampled_row *header)
{
    bool is_unlabeled = row->kinds[0] == CELL_EMPTY;

    if (header && header->kinds[0] != CELL_EMPTY && !(is_unlabeled && row->has_default_names))
        return false;
    return (is_unlabeled || (header && row->kinds[0] == CELL_TEXT)) &&
           is_outlier_cell(sample, row, 0);
}

static bool check_first_row(const struct csv_sample *sample, const struct sampled_row *header,
                            const struct sampled_row *first, struct error *error)
{
    size_t line = first->row.start.line;

    if (!header && may_be_title(sample, first))
        return fail_ambiguous_title(line, error);
    if (first->is_comment || !first->number_count ||
        !(lacks_index(sample, first, header) || csv_may_be_numeric_names(sample, first, header)))
        return true;
    if (!header)
        return csv_fail_ambiguous_header(line, error);
    return fail(error, ERROR_BAD_REQUEST,
                "line %zu could be a second header line or data; specify --header-row %zu-%zu if "
                "it belongs to the header, otherwise --header-row %zu",
                line, header->row.start.line, line, header->row.start.line);
}

/* Whether a header that no name identifies may be a data row with invalid values. Directly below
 * another line of names, that includes "about 1.5" and "<0.5", but not "model2". */
static bool may_be_invalid_row(const struct csv_sample *sample, const struct sampled_row *header)
{
    bool is_below_names = header > sample->rows && csv_sample_is_regular_row(sample, header - 1) &&
                          !is_followed_by_blank_line(sample, header - 1);
    bool is_index = true; /* pandas leaves the leading columns of an index unnamed. */

    for (size_t i = 0; i < header->row.cell_count && i < sample->typical->row.cell_count; i++) {
        const char *name = header->row.cells[i].bytes, *digit = strpbrk(name, "0123456789");
        bool has_number =
            digit && (digit == name || !(isalpha((unsigned char)digit[-1]) || digit[-1] == '_'));
        is_index &= !*name && (i == 0 || !is_below_names);
        bool is_name =
            is_index || (header->kinds[i] == CELL_TEXT && !(is_below_names && has_number));
        if (sample->is_value_column[i] && !is_name && !header->has_default_names)
            return true;
    }
    return false;
}

/* Whether a skipped line ends like a data row, as "# of items,1" and "New York 1.5" may. */
static bool may_be_data_row(const struct csv_sample *sample, const struct sampled_row *row)
{
    const struct sampled_row *typical = sample->typical;
    size_t width = typical->row.cell_count;

    if (row->is_comment)
        return sample->separator != ' ' && row->row.cell_count == width &&
               row->number_count > (row->kinds[0] == CELL_NUMBER);
    return !sample->is_all_values && !is_followed_by_blank_line(sample, row) &&
           row->row.cell_count > width && row->number_count == typical->number_count &&
           memcmp(row->kinds + row->row.cell_count - width, typical->kinds,
                  width * sizeof *row->kinds) == 0;
}

bool csv_check_header_ambiguity(const struct csv_dialect *dialect,
                                const struct csv_options *options, struct error *error)
{
    const struct csv_sample *sample = &dialect->sample;
    const struct sampled_row *header = dialect->header, *data = dialect->first_data_row;

    if (!data || options->header_line)
        return true;
    /* A comment is only presumed to be the header, unless it contains an expected name. */
    if (header && header->is_comment && !dialect->has_expected_header)
        header = nullptr;
    for (const struct sampled_row *row = sample->rows; row < (header ? header : data); row++) {
        if (header && row->number_count && csv_sample_is_data_row(sample, row) &&
            row->row.trimmed_count >= sample->typical->row.trimmed_count)
            return fail(error, ERROR_BAD_REQUEST,
                        "line %zu looks like data, but precedes the header on line %zu; move it "
                        "below the header, or specify --header-row %zu to skip it",
                        row->row.start.line, header->row.start.line, header->row.start.line);
        if (!header && (row->is_comment || row + 1 == data) && may_be_data_row(sample, row))
            return (row->is_comment ? csv_fail_ambiguous_comment
                                    : fail_ambiguous_title)(row->row.start.line, error);
    }
    if (header && header < data && !dialect->has_expected_header &&
        may_be_invalid_row(sample, header))
        return csv_fail_ambiguous_header(header->row.start.line, error);
    const struct sampled_row *first = header ? header + 1 : data;
    return options->is_headerless || first == sample->end ||
           check_first_row(sample, header, first, error);
}
