/* table.h: a table's inferred layout, and the rules for the rows of its body.
 *
 * Only blank rows, comments, the lines above the header and lines that options exclude are skipped.
 * Text with two interpretations that give different values is an error. Reading rows does not
 * modify the table, so threads may share it. */
#ifndef CLIENT_FORMATS_CSV_TABLE_H
#define CLIENT_FORMATS_CSV_TABLE_H

#include "client/formats/csv/dialect.h"
#include "client/formats/names.h"

constexpr size_t DECIMAL_MARK_SAMPLE_ROWS = 64;

/* The rows of the body that were skipped, and where the first of them start. */
struct csv_skipped_rows {
    size_t count;
    const char *starts[8];
};

static inline void csv_add_skipped_row(struct csv_skipped_rows *rows, const char *start)
{
    if (rows->count < COUNT_OF(rows->starts))
        rows->starts[rows->count] = start;
    rows->count++;
}

struct csv_table {
    char separator;
    struct name_list columns;    /* A pandas index is initially reserved. */
    size_t header_line;          /* 0 if there is no header. */
    size_t header_end_line;      /* The line after the names, or 1. */
    size_t typical_cell_count;   /* Exceeds columns.count if rows have trailing separators. */
    bool has_hash_prefixed_rows; /* The first column has values such as "#12". */
    bool has_ambiguous_commas;   /* Rows such as "1,5" may be one cell or two. */
    bool may_have_default_names; /* The first row, "0" or "0,1,...", may be pandas' header. */
    bool is_all_values;          /* No column contains text. */
    bool has_row_names;          /* The header has no cell for the first column. */
    bool lacks_last_id; /* The last row starts with an empty cell, or text among numbers. */
    /* The column names, or nullptr if a row that equals them is data. */
    const struct slice *distinct_header;
    size_t footer_line_count; /* The non-empty lines after `last_row`. */
    struct csv_options options;
    struct source_position body;
    const char *last_row; /* The line of the last data row, or nullptr if it is not checked. */
    const char *padding;  /* Rows of only separators from here on are a spreadsheet's padding. */
    const char *end;
    const char *footer;                   /* The start of the lines that --skip-footer excludes. */
    struct csv_skipped_rows skipped_rows; /* Of the last scan. */
};

/* Infers the layout that the file's options leave open. *table borrows from `file` and `zone`. */
[[nodiscard]] bool csv_table_open(const struct file *file, struct expected_names expected,
                                  msgpack_zone *zone, struct csv_table *table, struct error *error);

/* Reads one row from `reader`. Sets *row to nullptr if the row is skipped, and otherwise to a data
 * row with a cell for every column. Error messages include the line. */
[[nodiscard]] bool csv_table_read_row(const struct csv_table *table, struct csv_reader *reader,
                                      const struct csv_row **row, struct error *error);

/* Returns the decimal mark of the options, or of the first unambiguous number in `columns`, within
 * `row_count_max` rows. Without one, returns the mark of the other numbers in the first
 * DECIMAL_MARK_SAMPLE_ROWS rows, by default '.', or '\0' if the mark is ambiguous. */
char csv_table_infer_decimal_mark(const struct csv_table *table, const size_t *columns,
                                  size_t column_count, size_t row_count_max);

/* Fails because the last row may be a summary. `evidence` completes "because it ...". */
[[nodiscard]] bool csv_table_fail_summary_row(const struct csv_table *table, const char *evidence,
                                              struct error *error);

/* Whether `label` is a word such as "Total" or pandas' "All". */
bool csv_is_summary_label(struct slice label);

#endif
