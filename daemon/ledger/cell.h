/* cell.h: converts between the fields of an entry and SQLite values. Private to ledger/. */
#ifndef DAEMON_LEDGER_CELL_H
#define DAEMON_LEDGER_CELL_H

#include <sqlite3.h>

#include "daemon/base/field.h"

constexpr int COLUMN_HASH = 1; /* The index of `hash` among the columns of `entries`. */
constexpr int COLUMN_COUNT = 74;

struct cell {
    int type; /* An SQLite datatype code, such as SQLITE_NULL. */
    union {
        int64_t integer;
        double real;
        struct slice bytes;
    };
};

static inline bool cell_is_number(const struct cell *cell)
{
    return cell->type == SQLITE_INTEGER || cell->type == SQLITE_FLOAT;
}

static inline bool field_is_slice(const struct field *field)
{
    return field->type <= FIELD_LABELS || field->type == FIELD_REALS;
}

/* The result borrows from `owner`, or from `buffer` if the value is formatted as text. */
struct cell cell_from_field(const struct field *field, const void *owner,
                            struct short_string *buffer);

/* Sets a field of `owner`, which must be absent and then borrows from `cell`. An invalid cell
 * leaves the field absent, so that a damaged ledger remains readable. */
void cell_store_in_field(const struct field *field, void *owner, struct cell cell);

/* The result is valid until `row` is stepped or reset. */
struct cell cell_read(sqlite3_stmt *row, int column);

/* `statement` borrows the cell's bytes. Returns an SQLite result code. */
[[nodiscard]] int cell_bind(sqlite3_stmt *statement, int parameter, struct cell cell);

/* Compares reals by their bit patterns. */
bool cell_equals(struct cell a, struct cell b);

#endif
