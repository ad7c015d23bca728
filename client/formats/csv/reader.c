#include "client/formats/csv/reader.h"

#include <sys/param.h>

#include "client/formats/csv/cell.h"

constexpr size_t ROW_BYTES_MAX = 16 << 20;
constexpr size_t PARSER_ALLOCATION_BYTES = 16 * 1024;
constexpr size_t LINE_SEARCH_BLOCK_BYTES = 256;
constexpr size_t FAST_PATH_BLOCK_BYTES = 16 * 1024;

constexpr unsigned char LENIENT_OPTIONS = CSV_REPALL_NL | CSV_EMPTY_IS_NULL;
constexpr unsigned char STRICT_OPTIONS = LENIENT_OPTIONS | CSV_STRICT | CSV_STRICT_FINI;

static void init_parser(struct csv_parser *parser, char separator, unsigned char options)
{
    csv_init(parser, options);
    csv_set_delim(parser, (unsigned char)separator);
    csv_set_blk_size(parser, PARSER_ALLOCATION_BYTES);
}

/* libcsv reports an empty cell between consecutive space separators. */
static bool is_repeated_space(const void *cell, struct csv_parser *parser)
{
    return !cell && csv_get_delim(parser) == ' ';
}

void csv_reader_init(struct csv_reader *reader, struct source_position start, const char *end,
                     char separator)
{
    *reader = (struct csv_reader){.position = start, .end = end};
    init_parser(&reader->parser, separator, LENIENT_OPTIONS);
}

void csv_reader_close(struct csv_reader *reader)
{
    csv_free(&reader->parser);
    msgpack_sbuffer_destroy(&reader->cell_bytes);
    msgpack_sbuffer_destroy(&reader->cell_slices);
}

const char *csv_find_next_line(const char *cursor, const char *end)
{
    /* An unbounded search for LF would take quadratic time in a file with CR line endings. */
    for (size_t size; cursor < end; cursor += size) {
        size = MIN((size_t)(end - cursor), LINE_SEARCH_BLOCK_BYTES);
        const char *line_feed = memchr(cursor, '\n', size);
        const char *carriage_return =
            memchr(cursor, '\r', line_feed ? (size_t)(line_feed - cursor) : size);
        if (carriage_return) {
            cursor = carriage_return + 1;
            line_feed = end - cursor > 1 && *cursor == '\r' ? cursor + 1 : cursor;
            return line_feed < end && *line_feed == '\n' ? line_feed + 1 : cursor;
        }
        if (line_feed)
            return line_feed + 1;
    }
    return end;
}

const char *csv_trim_empty_cells(const char *start, const char *end)
{
    while (end > start && strchr("\n\r\t \",;|", end[-1]))
        end--;
    return end;
}

const char *csv_find_last_line(const char *start, const char *end)
{
    end = csv_trim_empty_cells(start, end);
    while (end > start && end[-1] != '\n' && end[-1] != '\r')
        end--;
    return end;
}

struct source_position csv_advance_position(struct source_position position, const char *end,
                                            size_t line_max)
{
    for (; position.pointer < end && position.line < line_max; position.line++)
        position.pointer = csv_find_next_line(position.pointer, end);
    return position;
}

static struct slice read_line(struct csv_reader *reader)
{
    const char *start = reader->position.pointer;

    reader->position.pointer = csv_find_next_line(start, reader->end);
    reader->position.line++;
    return (struct slice){start, (size_t)(reader->position.pointer - start)};
}

static void on_cell_end(void *bytes, size_t size, void *context)
{
    struct csv_reader *reader = context;
    struct slice cell = {nullptr, size}; /* The pointer is set later: cell_bytes may move. */

    if (is_repeated_space(bytes, &reader->parser))
        return;
    if ((size && msgpack_sbuffer_write(&reader->cell_bytes, bytes, size) != 0) ||
        msgpack_sbuffer_write(&reader->cell_slices, (const char *)&cell, sizeof cell) != 0)
        reader->is_out_of_memory = true;
}

static void on_row_end(int, void *context)
{
    struct csv_reader *reader = context;

    reader->is_row_complete = true;
}

static bool parse_row(struct csv_reader *reader, struct error *error)
{
    struct csv_parser *parser = &reader->parser;
    const struct csv_row *row = &reader->row;

    /* A stray quote, as in `5" disk`, is harmless within a line. Parsing becomes strict when a cell
     * spans lines, because an unclosed quote would consume the following rows. */
    csv_set_opts(parser, LENIENT_OPTIONS);
    for (reader->is_row_complete = false; !reader->is_row_complete;) {
        struct slice line = read_line(reader);
        if ((size_t)(reader->position.pointer - row->start.pointer) > ROW_BYTES_MAX)
            return fail(error, ERROR_BAD_REQUEST,
                        "line %zu: the row is longer than %zu MiB; check for an unclosed quote",
                        row->start.line, ROW_BYTES_MAX >> 20);
        bool ok =
            csv_parse(parser, line.bytes, line.size, on_cell_end, on_row_end, reader) == line.size;
        if (ok && !reader->is_row_complete) {
            if (!row->has_comment_prefix)
                csv_set_opts(parser, STRICT_OPTIONS);
            if (row->has_comment_prefix || !csv_reader_has_rows(reader)) {
                ok = csv_fini(parser, on_cell_end, on_row_end, reader) == 0;
                reader->is_row_complete = true;
            }
        }
        if (reader->is_out_of_memory || csv_error(parser) == CSV_ENOMEM)
            return fail_out_of_memory(error);
        if (!ok)
            return fail(error, ERROR_BAD_REQUEST,
                        "line %zu: a quote is not closed; close it, and write \"\" for a quote "
                        "within a quoted cell",
                        row->start.line);
    }
    return true;
}

bool csv_reader_read_row(struct csv_reader *reader, struct error *error)
{
    struct csv_row *row = &reader->row;
    const char *first = reader->position.pointer;

    while (first + 1 < reader->end && *first == ' ')
        first++;
    *row = (struct csv_row){.start = reader->position, .has_comment_prefix = *first == '#'};
    msgpack_sbuffer_clear(&reader->cell_bytes);
    msgpack_sbuffer_clear(&reader->cell_slices);
    if (!parse_row(reader, error))
        return false;

    const char *bytes = reader->cell_bytes.data ? reader->cell_bytes.data : "";
    row->cells = (struct slice *)reader->cell_slices.data;
    row->cell_count = reader->cell_slices.size / sizeof *row->cells;
    for (size_t i = 0; i < row->cell_count; i++) {
        row->cells[i].bytes = bytes;
        bytes += row->cells[i].size;
        if (row->cells[i].size)
            row->trimmed_count = i + 1;
    }
    return true;
}

bool csv_row_is_comment(const struct csv_row *row)
{
    if (!row->has_comment_prefix)
        return false;
    struct slice first_cell = row->cells[0];
    const char *after_prefix = row->start.pointer + strspn(row->start.pointer, " ") + 1;
    if (first_cell.size > 1 ? *after_prefix == ' ' || *after_prefix == '#'
                            : row->cell_count == 1 || *after_prefix == ' ')
        return true;
    for (size_t i = 1; i < row->cell_count; i++)
        if (csv_cell_classify(row->cells[i]) == CELL_NUMBER)
            return false;
    return !csv_cell_is_missing(first_cell);
}

bool csv_row_starts_with(const struct csv_row *row, const struct slice *cells, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (i == row->cell_count || !slice_equals(slice_trim(row->cells[i]), cells[i]))
            return false;
    return true;
}

struct plain_row_parser {
    struct csv_parser parser;
    size_t column_count, column;
    const struct slice *header;
    size_t header_match_count; /* Of the leading cells of the current row. */
    bool (*on_cell)(void *context, size_t column, struct slice cell);
    void *context;
    int last_terminator;
    bool has_contents, has_failed;
};

static void on_plain_cell_end(void *bytes, size_t size, void *context)
{
    struct plain_row_parser *state = context;

    if (state->has_failed || is_repeated_space(bytes, &state->parser))
        return;
    size_t column = state->column++;
    struct slice cell = {bytes ? bytes : "", size};
    if (column >= state->column_count || (column == 0 && size > 0 && cell.bytes[0] == '#') ||
        !state->on_cell(state->context, column, cell))
        state->has_failed = true;
    else if (state->header && state->header_match_count == column &&
             slice_equals(cell, state->header[column]))
        state->header_match_count++;
    state->has_contents |= size > 0;
}

static void on_plain_row_end(int terminator, void *context)
{
    struct plain_row_parser *state = context;
    /* libcsv reports CR, spaces, LF as it reports CR LF. The former contains a blank line, which is
     * a missing value in a one-column table, so such a table takes the slow path. */
    bool is_end_of_cr_lf = state->column == 0 && terminator == '\n' &&
                           state->last_terminator == '\r' && state->column_count > 1;
    bool is_plain = state->column == state->column_count && state->has_contents &&
                    state->header_match_count < state->column_count;

    state->has_failed |= !is_plain && !is_end_of_cr_lf;
    state->column = state->header_match_count = 0;
    state->has_contents = false;
    state->last_terminator = terminator;
}

bool csv_parse_plain_rows(struct slice lines, char separator, size_t column_count,
                          const struct slice *header,
                          bool (*on_cell)(void *context, size_t column, struct slice cell),
                          void *context)
{
    struct plain_row_parser state = {
        .column_count = column_count, .header = header, .on_cell = on_cell, .context = context};
    struct csv_parser *parser = &state.parser;
    bool ok = lines.size <= ROW_BYTES_MAX;

    init_parser(parser, separator, STRICT_OPTIONS);
    /* In blocks, because a callback cannot stop libcsv. */
    for (size_t offset = 0; ok && !state.has_failed && offset < lines.size;
         offset += FAST_PATH_BLOCK_BYTES) {
        size_t size = MIN(lines.size - offset, FAST_PATH_BLOCK_BYTES);
        ok = csv_parse(parser, lines.bytes + offset, size, on_plain_cell_end, on_plain_row_end,
                       &state) == size;
    }
    ok = ok && csv_fini(parser, on_plain_cell_end, on_plain_row_end, &state) == 0;
    csv_free(parser);
    return ok && !state.has_failed;
}
