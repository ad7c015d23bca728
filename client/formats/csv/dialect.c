#include "client/formats/csv/dialect.h"

#include <ctype.h>

#include "client/formats/names.h"

/* A header with an expected name outweighs any number of sampled rows. */
constexpr size_t NUMERIC_ROW_CONFIDENCE = 4;
constexpr size_t EXPECTED_HEADER_CONFIDENCE = 2 * NUMERIC_ROW_CONFIDENCE * SAMPLE_ROWS_MAX;

static size_t count_expected_names(const struct sampled_row *row, struct expected_names expected)
{
    size_t match_count = 0;

    for (const struct slice *name = expected.names; name < expected.names + expected.count;
         name++) {
        /* A name such as "1" may be meant as a position, and must not turn data into a header. */
        if (name->size == 1 && isdigit((unsigned char)name->bytes[0]) && !row->has_default_names)
            continue;
        for (size_t i = 0; i < row->row.cell_count; i++)
            match_count += name->size && name_is_equivalent(row->row.cells[i], *name);
    }
    return match_count;
}

/* True for "Run 3 of 5", which is a title rather than a column name above a missing value. */
static bool is_sentence(const char *text)
{
    return strchr(text, ' ') != strrchr(text, ' ') && strpbrk(text, "0123456789");
}

/* Returns 0 if `row` cannot be the header. Otherwise ranks it by having an expected name, then by
 * typical width, then by the count of expected names, then by not being a comment. */
static size_t rank_header(const struct csv_dialect *dialect, const struct sampled_row *row,
                          struct expected_names expected)
{
    const struct csv_sample *sample = &dialect->sample;
    const struct sampled_row *data = dialect->first_data_row;
    bool has_typical_width = csv_sample_has_typical_width(sample, row);
    size_t match_count = count_expected_names(row, expected);

    if (data && row > data && csv_sample_is_data_row(sample, row))
        return 0;
    if (match_count > 0 && (has_typical_width || !row->is_comment))
        return (size_t)has_typical_width << 30 | match_count << 2 | !row->is_comment;
    if (!has_typical_width || (data && row > data))
        return 0;
    if (!data) /* One column of text is a list of ids. */
        return !row->is_comment && row->row.cell_count > 1;
    /* The empty name of an index precedes numeric names. */
    if (row == data)
        return row->kinds[0] == CELL_EMPTY &&
               (row->has_default_names || row->is_above_row_names ||
                (row + 1 < sample->end && slice_equals_string(row[1].row.cells[0], "0")));
    bool is_adjacent = row->end.pointer == data->row.start.pointer;
    if (row->is_comment) /* numpy.savetxt writes its header as a comment. */
        return is_adjacent;
    return !is_adjacent && is_sentence(row->row.cells[0].bytes) && row->row.cell_count == 1 ? 0 : 2;
}

static void find_header(struct csv_dialect *dialect, const struct csv_options *options,
                        struct expected_names expected)
{
    const struct csv_sample *sample = &dialect->sample;
    size_t best_rank = 0;

    for (const struct sampled_row *row = sample->end; row-- > sample->rows;)
        if (options->is_headerless ? !row->is_comment : csv_sample_is_data_row(sample, row))
            dialect->first_data_row = row;
    if (options->header_line || options->is_headerless) {
        dialect->header = options->header_line ? sample->rows : nullptr;
        return;
    }
    for (const struct sampled_row *row = sample->rows; row < sample->end; row++) {
        size_t rank = rank_header(dialect, row, expected);
        /* The row nearest to the data wins a tie. */
        if (rank > best_rank || (rank && rank == best_rank && dialect->first_data_row &&
                                 row <= dialect->first_data_row)) {
            best_rank = rank;
            dialect->header = row;
        }
    }
}

static void evaluate_candidate(struct csv_dialect *dialect, const struct csv_options *options,
                               struct expected_names expected)
{
    const struct csv_sample *sample = &dialect->sample;

    if (!sample->typical ||
        (sample->separator != options->delimiter && sample->typical->row.cell_count == 1))
        return;
    find_header(dialect, options, expected);
    dialect->has_expected_header =
        dialect->header && count_expected_names(dialect->header, expected);
    /* A title that contains a comma must not outweigh a tab, ';' or '|' in every row. */
    dialect->confidence = strchr(", ", sample->separator) ? 1 : 2;
    for (const struct sampled_row *row = sample->rows; row < sample->end; row++)
        if (csv_sample_is_regular_row(sample, row))
            dialect->confidence +=
                row->number_count ? NUMERIC_ROW_CONFIDENCE : row->value_count > 0;
    if (dialect->header && csv_sample_has_typical_width(sample, dialect->header))
        dialect->confidence += dialect->has_expected_header ? EXPECTED_HEADER_CONFIDENCE
                                                            : !dialect->header->is_comment;
}

static bool is_better_candidate(const struct csv_dialect *candidate, const struct csv_dialect *best)
{
    if (!best || candidate->confidence != best->confidence)
        return candidate->confidence > (best ? best->confidence : 0);
    /* "1,5 2,5" also splits consistently at commas, but not into numbers. */
    return candidate->sample.separator == ' ' && candidate->sample.is_all_values &&
           best->sample.typical->number_count < best->sample.typical->row.cell_count;
}

/* Whether every data row of `comma` has a number such as "1,5" in the `other` dialect. */
static bool has_decimal_comma_in_every_row(const struct csv_dialect *comma,
                                           const struct csv_dialect *other)
{
    bool has_rows = false;

    for (const struct sampled_row *row = other->first_data_row; row && row < other->sample.end;
         row++) {
        if (row->is_comment || row->row.start.line < comma->first_data_row->row.start.line)
            continue;
        if (!row->has_decimal_comma)
            return false;
        has_rows = true;
    }
    return has_rows;
}

/* Whether the separators of `comma` may be the decimal marks of `other`, and no header decides. */
static bool has_ambiguous_commas(const struct csv_dialect *comma, const struct csv_dialect *other,
                                 const struct csv_dialect *best)
{
    if (!comma->first_data_row || !has_decimal_comma_in_every_row(comma, other))
        return false;
    if (best == comma)
        return comma->has_expected_header <= other->has_expected_header &&
               !(comma->header && comma->header->has_unspaced_comma);
    if (best != other || comma->sample.typical->row.cell_count != 2)
        return false;
    if (other->sample.separator == ' ') /* In "22,1 2" the first value is 22.1 or 22. */
        return !other->header && comma->sample.typical->number_count > 0;
    /* "Results" above "1,5" is a column name, or a title above two columns. */
    return !other->sample.separator && !other->has_expected_header;
}

bool csv_dialect_infer(const struct csv_source *source, struct expected_names expected,
                       msgpack_zone *zone, const struct csv_dialect **dialect, struct error *error)
{
    /* Earlier separators win ties, because they are less likely to occur within a cell. */
    static constexpr char separators[] = {'\t', ';', '|', ',', '\0', ' '};
    const struct csv_options *options = &source->options;
    size_t count = options->delimiter ? 1 : COUNT_OF(separators);
    struct csv_dialect *candidates = zone_allocate(zone, count, sizeof *candidates);
    struct csv_dialect *best = nullptr, *comma = nullptr, *rival = nullptr;

    if (!candidates)
        return fail_out_of_memory(error);
    error_set(error, ERROR_BAD_REQUEST, "the file has no rows");
    for (size_t i = 0; i < count; i++) {
        struct csv_dialect *candidate = memset(&candidates[i], 0, sizeof *candidate);
        char separator = options->delimiter ? options->delimiter : separators[i];
        /* A syntax error only ends the sample. Reading the body reports it. */
        if (!csv_sample_read(source, separator, zone, &candidate->sample, error) &&
            error->code == ERROR_TOO_LARGE)
            return false;
        evaluate_candidate(candidate, options, expected);
        best = is_better_candidate(candidate, best) ? candidate : best;
        comma = separator == ',' ? candidate : comma;
    }
    for (struct csv_dialect *other = candidates; comma && other < candidates + count; other++)
        if (other != comma && has_ambiguous_commas(comma, other, best))
            rival = other;
    if (rival && options->decimal_mark)
        best = options->decimal_mark == ',' ? rival : comma;

    else if (rival)
        best->has_ambiguous_commas = true;
    *dialect = best;
    return best != nullptr;
}
