/* reader.h: splits delimited text into rows and cells with libcsv, and tracks line numbers.
 *
 * With ' ' as the separator, a run of spaces is one separator. With '\0', each line is one cell.
 * A reader borrows its text, and is used by one thread at a time. */
#ifndef CLIENT_FORMATS_CSV_READER_H
#define CLIENT_FORMATS_CSV_READER_H

#include <csv.h>

#include "client/formats/file.h"

struct csv_row {
    struct source_position start;
    struct slice *cells; /* Unquoted. A blank line has none. */
    size_t cell_count;
    size_t trimmed_count;    /* cell_count without the trailing empty cells. */
    bool has_comment_prefix; /* The first character other than a space is '#'. */
};

struct csv_reader {
    struct source_position position; /* The start of the next row. */
    const char *end;
    struct csv_row row; /* Valid until the next read. */

    /* Private. */
    struct csv_parser parser;
    msgpack_sbuffer cell_bytes, cell_slices;
    bool is_row_complete, is_out_of_memory;
};

/* Returns the start of the next line, or `end`. A line ends in LF, CR LF, CR, or the CR CR LF that
 * Python's csv module can write on Windows. */
const char *csv_find_next_line(const char *cursor, const char *end);

/* Returns `end` without the line breaks, spaces, quotes and usual separators that precede it. */
const char *csv_trim_empty_cells(const char *start, const char *end);

/* Returns the start of the last line before `end` that has a non-empty cell, or `start`. */
const char *csv_find_last_line(const char *start, const char *end);

/* Advances `position` by whole lines, until it reaches `end` or line `line_max`. */
struct source_position csv_advance_position(struct source_position position, const char *end,
                                            size_t line_max);

void csv_reader_init(struct csv_reader *reader, struct source_position start, const char *end,
                     char separator);

static inline bool csv_reader_has_rows(const struct csv_reader *reader)
{
    return reader->position.pointer < reader->end;
}

/* Reads the next row into reader->row. A quoted cell may contain line breaks. */
[[nodiscard]] bool csv_reader_read_row(struct csv_reader *reader, struct error *error);

/* Also accepts a zero-initialized reader. */
void csv_reader_close(struct csv_reader *reader);

/* Whether a non-blank row is a comment such as "# note", unlike "#12,1.5" and "#N/A". */
bool csv_row_is_comment(const struct csv_row *row);

/* Whether the first `count` cells of `row`, after trimming, equal `cells`. */
bool csv_row_starts_with(const struct csv_row *row, const struct slice *cells, size_t count);

/* The fast path: passes each cell of the complete `lines` to `on_cell`, without copying cells or
 * counting lines. Fails if `on_cell` returns false, and on anything but a plain row of
 * `column_count` cells: an empty row, a leading '#', a stray or unclosed quote, or a row that
 * equals `header`, which may be nullptr. */
[[nodiscard]] bool csv_parse_plain_rows(
    struct slice lines, char separator, size_t column_count, const struct slice *header,
    bool (*on_cell)(void *context, size_t column, struct slice cell), void *context);

#endif
