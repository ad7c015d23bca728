/* table.h: prints aligned columns to standard output. Cells are added in row-major order, and their
 * text is escaped. A column whose cells are all empty is omitted. */
#ifndef CLIENT_CLI_SUPPORT_TABLE_H
#define CLIENT_CLI_SUPPORT_TABLE_H

#include "client/cli/support/output.h"

/* A `right_aligned_mask` for a table with a row header and numeric columns. */
static constexpr unsigned TABLE_ALL_BUT_FIRST_COLUMN = ~1U;

struct table {
    const char *const *titles; /* A STRING_LIST, or nullptr. */
    size_t column_count;       /* Set it only if `titles` is nullptr. */
    int indent;
    unsigned right_aligned_mask; /* Bit i is set if column i is right-aligned. */

    struct table_cell *cells;
    size_t cell_count, cell_capacity;
};

/* Each of these adds one cell. */
[[gnu::format(printf, 3, 4)]] void table_add_formatted(struct table *table, enum style style,
                                                       const char *format, ...);
void table_add_text(struct table *table, const char *text);
void table_add_row_header(struct table *table, const char *text);
void table_add_status(struct table *table, const char *status);

/* Adds a row to a table of two columns, unless `value` is empty. */
void table_add_property(struct table *table, const char *name, const char *value);

/* Prints the titles and rows, and then removes the rows. Prints nothing if there are no rows. */
void table_flush(struct table *table);

#endif
