#include "client/formats/csv/sample.h"

#include <stdio.h>

/* After SAMPLE_BYTES_MAX, a sample ends as soon as it has SAMPLE_ROWS_MIN rows. */
constexpr size_t SAMPLE_BYTES_MAX = 256 * 1024;
constexpr size_t SAMPLE_ROWS_MIN = 8;

constexpr size_t VALUE_ROW_VOTES = 4; /* A row without values, such as a title, has one vote. */

/* numpy.savetxt writes its header as a comment, so a comment's first cell may be a column name. */
static void strip_comment_prefix(struct csv_row *row, char separator)
{
    struct slice *first = &row->cells[0];

    if (first->size > 1) {
        *first = slice_trim((struct slice){first->bytes + 1, first->size - 1});
    } else if (separator == ' ') {
        row->cells++;
        row->cell_count--;
        row->trimmed_count--;
    }
}

static void classify_row(struct sampled_row *row)
{
    bool has_other_names = false;
    char default_name[24];

    for (size_t i = 0; i < row->row.cell_count; i++) {
        struct slice cell = row->row.cells[i];
        const char *comma = strchr(cell.bytes, ',');
        row->kinds[i] = csv_cell_classify(cell);
        if (!csv_cell_kind_is_value(row->kinds[i]))
            continue;
        snprintf(default_name, sizeof default_name, "%zu", row->value_count++);
        has_other_names |= !slice_equals_string(cell, default_name);
        row->number_count += row->kinds[i] == CELL_NUMBER;
        row->has_decimal_comma |= row->kinds[i] == CELL_NUMBER && comma && comma[1] &&
                                  csv_cell_infer_decimal_mark(cell) != '.';
    }
    row->has_default_names = row->value_count > 0 && !has_other_names;
    for (const char *cursor = row->row.start.pointer; cursor + 1 < row->end.pointer; cursor++)
        row->has_unspaced_comma |= cursor[0] == ',' && cursor[1] != ' ';
}

/* Copies the reader's current row to `zone` and classifies it. Fails if memory is exhausted. */
static bool copy_row(const struct csv_reader *reader, char separator, msgpack_zone *zone,
                     struct sampled_row *copy)
{
    struct csv_row *row = &copy->row;

    *copy = (struct sampled_row){
        .row = reader->row,
        .end = reader->position,
        .is_comment = csv_row_is_comment(&reader->row),
    };
    /* The extra cell is for insert_row_names_column. */
    row->cells = zone_allocate(zone, row->cell_count + 1, sizeof *row->cells);
    copy->kinds = zone_allocate(zone, row->cell_count + 1, sizeof *copy->kinds);
    if (!row->cells || !copy->kinds)
        return false;
    for (size_t i = 0; i < row->cell_count; i++)
        if (!(row->cells[i] = zone_copy_slice(zone, slice_trim(reader->row.cells[i]))).bytes)
            return false;
    if (copy->is_comment)
        strip_comment_prefix(row, separator);
    classify_row(copy);
    return true;
}

/* Selects the cell count with the most votes, then the most numeric row. Later rows win ties. */
static void find_typical_row(struct csv_sample *sample)
{
    size_t best_rank = 0;

    for (const struct sampled_row *row = sample->rows; row < sample->end; row++) {
        size_t rank = row->number_count + row->value_count;
        for (const struct sampled_row *voter = sample->rows; voter < sample->end; voter++)
            if (!voter->is_comment && voter->row.cell_count == row->row.cell_count)
                rank += (voter->value_count ? VALUE_ROW_VOTES : 1) << 32;
        if (!row->is_comment && rank >= best_rank) {
            sample->typical = row;
            best_rank = rank;
        }
    }
}

/* A text column may contain a few value-like cells, such as "NA" or "12ab". */
static bool is_value_column(const struct csv_sample *sample, size_t column)
{
    size_t text_count = 0, number_count = 0;

    for (const struct sampled_row *row = sample->rows; row < sample->end; row++) {
        if (csv_sample_is_regular_row(sample, row)) {
            text_count += row->kinds[column] == CELL_TEXT;
            number_count += row->kinds[column] == CELL_NUMBER;
        }
    }
    if (number_count > 0)
        return text_count <= number_count + 1;
    return sample->typical->number_count == 0 && text_count <= 1 &&
           sample->typical->kinds[column] == CELL_VALUE_LIKE;
}

/* Fails if memory is exhausted. */
static bool classify_columns(struct csv_sample *sample, msgpack_zone *zone)
{
    const struct csv_row *typical = &sample->typical->row;

    sample->is_value_column =
        zone_allocate(zone, typical->cell_count, sizeof *sample->is_value_column);
    if (!sample->is_value_column)
        return false;
    for (size_t i = 0; i < typical->cell_count; i++) {
        sample->is_value_column[i] = is_value_column(sample, i);
        for (const struct sampled_row *row = sample->rows; row < sample->end; row++)
            sample->has_printed_floats |= csv_sample_is_regular_row(sample, row) &&
                                          row->kinds[i] == CELL_NUMBER &&
                                          csv_cell_is_printed_float(row->row.cells[i].bytes);
        sample->is_all_values &= sample->is_value_column[i] || i >= typical->trimmed_count;
    }
    return true;
}

static bool add_next_row(struct csv_sample *sample, struct csv_reader *reader, msgpack_zone *zone,
                         struct error *error)
{
    if (!csv_reader_read_row(reader, error))
        return false;
    if (reader->row.trimmed_count == 0)
        return true;
    if (sample->end > sample->rows + 1 && sample->end[-1].is_comment &&
        csv_row_is_comment(&reader->row))
        sample->end--;
    if (!copy_row(reader, sample->separator, zone, sample->end))
        return fail_out_of_memory(error);
    sample->end++;
    return true;
}

/* R quotes the row names, or numbers the rows from 1. */
static bool is_above_row_names(const struct csv_sample *sample, const struct sampled_row *header,
                               const struct csv_options *options)
{
    const struct sampled_row *first = header + 1;
    const char *start = first->row.start.pointer;
    bool is_numbered = !header->value_count && first + 1 < sample->end;

    if (header->is_comment || header->row.cell_count + 1 != sample->typical->row.trimmed_count)
        return false;
    for (const struct sampled_row *row = first; row < sample->end; row++)
        is_numbered &= strtol(row->row.cells[0].bytes, nullptr, 10) == row - header;
    bool is_quoted = *header->row.start.pointer == '"' && *start == '"';
    /* In a table without decimal points, the extra comma could be a decimal mark. */
    if (sample->separator == ',' && options->decimal_mark != '.' &&
        !memchr(start, '.', (size_t)(sample->end[-1].end.pointer - start)))
        return is_quoted && is_numbered;
    return options->header_line || is_quoted || is_numbered;
}

/* R's write.table omits the header cell above the row names. Inserts the empty cell that pandas
 * writes above an index. Requires sample->typical. */
static void insert_row_names_column(struct csv_sample *sample, const struct csv_options *options)
{
    struct sampled_row *header = sample->rows;

    while (!options->header_line && header + 2 < sample->end &&
           !(csv_sample_is_regular_row(sample, header + 1) && header[1].number_count))
        header++;
    if (header + 1 == sample->end || options->is_headerless ||
        !is_above_row_names(sample, header, options))
        return;
    memmove(header->row.cells + 1, header->row.cells,
            header->row.cell_count * sizeof *header->row.cells);
    memmove(header->kinds + 1, header->kinds, header->row.cell_count * sizeof *header->kinds);
    header->row.cells[0] = slice_from_string("");
    header->kinds[0] = CELL_EMPTY;
    header->row.cell_count++;
    header->row.trimmed_count++;
    header->is_above_row_names = true;
}

bool csv_sample_read(const struct csv_source *source, char separator, msgpack_zone *zone,
                     struct csv_sample *sample, struct error *error)
{
    struct csv_reader reader;
    bool ok = true;

    *sample = (struct csv_sample){.separator = separator, .is_all_values = true};
    sample->end = sample->rows;
    csv_reader_init(&reader, source->start, source->end, separator);
    for (size_t capacity = SAMPLE_ROWS_MAX;
         ok && csv_reader_has_rows(&reader) && sample->end < sample->rows + capacity;) {
        ok = add_next_row(sample, &reader, zone, error);
        if ((size_t)(reader.position.pointer - source->start.pointer) >= SAMPLE_BYTES_MAX)
            capacity = SAMPLE_ROWS_MIN;
    }
    csv_reader_close(&reader);
    find_typical_row(sample);
    if (!sample->typical)
        return ok;
    insert_row_names_column(sample, &source->options);
    return classify_columns(sample, zone) ? ok : fail_out_of_memory(error);
}

bool csv_sample_is_regular_row(const struct csv_sample *sample, const struct sampled_row *row)
{
    return !row->is_comment && row->row.cell_count == sample->typical->row.cell_count;
}

bool csv_sample_has_typical_width(const struct csv_sample *sample, const struct sampled_row *row)
{
    const struct csv_row *typical = &sample->typical->row;

    return row->row.trimmed_count <= typical->cell_count &&
           row->row.cell_count >= typical->trimmed_count;
}

bool csv_sample_is_data_row(const struct csv_sample *sample, const struct sampled_row *row)
{
    bool has_value = false;

    /* A first line with text is a title if names follow it, and only they have the typical width.
     */
    if (row == sample->rows && row + 1 < sample->end && row->value_count < row->row.trimmed_count &&
        !csv_sample_has_typical_width(sample, row) && csv_sample_is_regular_row(sample, row + 1) &&
        row[1].value_count == 0)
        return false;
    for (size_t i = 0; i < row->row.cell_count && i < sample->typical->row.cell_count; i++) {
        if (!sample->is_value_column[i])
            continue;
        if (row->kinds[i] == CELL_TEXT)
            return false;
        has_value |= row->kinds[i] != CELL_EMPTY;
    }
    return has_value && !row->is_comment;
}
