/* transaction.h: one SQLite connection and its current transaction. Private to ledger/.
 *
 * The first SQLite error is sticky: until transaction_reset, queries return no rows and writes do
 * nothing. One thread at a time may use a transaction. */
#ifndef DAEMON_LEDGER_TRANSACTION_H
#define DAEMON_LEDGER_TRANSACTION_H

#include "daemon/ledger/cell.h"
#include "daemon/ledger/chain.h"
#include "daemon/ledger/index/segment.h"
#include "daemon/ledger/job.h"

constexpr size_t STATEMENTS_MAX = 48;
constexpr size_t INSERTS_MAX = 16;
constexpr int BUSY_TIMEOUT_MS = 3000;

struct transaction {
    struct transaction *next_idle;
    sqlite3 *db;

    /* Prepared statements, keyed by the address of their SQL and by their non-NULL columns. */
    struct cached_statement {
        const char *sql;
        sqlite3_stmt *prepared;
    } statements[STATEMENTS_MAX];
    struct cached_insert {
        bool has_column[COLUMN_COUNT];
        sqlite3_stmt *prepared;
    } inserts[INSERTS_MAX];
    size_t next_insert_slot;

    int error_code; /* The first SQLite error, or SQLITE_OK. */
    char error_message[160];
    enum checkpoint checkpoint; /* What the running job needs after its commit. */

    msgpack_zone scratch;
    struct chain_head head;
    int64_t snapshot_seq; /* Lookups and searches ignore later entries. */

    /* The index of the entries after the last full segment, up to `tail_seq`. Each connection
     * builds its own, so threads share none. Setting `tail_seq` to 0 forces a rebuild. */
    struct index_segment tail;
    int64_t tail_seq;
    struct buffer page_buffer; /* The stored index page that was read last. */
};

/* `flags` is SQLITE_OPEN_READONLY or SQLITE_OPEN_READWRITE. Returns nullptr only if out of memory;
 * any other error is recorded in the transaction. */
[[nodiscard]] struct transaction *transaction_open(const char *path, int flags);

/* Accepts nullptr. */
void transaction_close(struct transaction *transaction);

/* Records the SQLite result `code` if it is the first error. Returns false if the transaction has
 * failed. */
bool transaction_check(struct transaction *transaction, int code);

/* Records SQLITE_NOMEM unless `is_allocated`. Returns `is_allocated`. */
bool transaction_check_allocation(struct transaction *transaction, bool is_allocated);

/* If the transaction has failed, sets `error` and returns false. */
[[nodiscard]] bool transaction_report_error(const struct transaction *transaction,
                                            struct error *error);

/* Rolls back any open transaction and clears the recorded error. */
void transaction_reset(struct transaction *transaction);

/* Reads `head` from the last entry, and makes all entries visible. */
void transaction_load_head(struct transaction *transaction);

#define SQL_INTEGER(value) ((struct cell){SQLITE_INTEGER, .integer = (value)})
#define SQL_TEXT(value) ((struct cell){SQLITE_TEXT, .bytes = (value)})
#define SQL_BLOB(value) ((struct cell){SQLITE_BLOB, .bytes = (value)})

/* Returns the cached statement for `sql`, which must have static storage, with one of `cells` bound
 * to each parameter. Returns nullptr after an error; sql_step, sql_reset and sql_execute accept
 * that. */
sqlite3_stmt *sql_prepare(struct transaction *transaction, const char *sql,
                          const struct cell *cells);
#define SQL(transaction, sql, ...) sql_prepare(transaction, sql, (const struct cell[]){__VA_ARGS__})

/* Returns whether a row is available. A caller that stops before the end must call sql_reset. */
[[nodiscard]] bool sql_step(struct transaction *transaction, sqlite3_stmt *statement);

static inline void sql_reset(sqlite3_stmt *statement)
{
    sqlite3_reset(statement);
}

/* Steps `statement` once and resets it. Returns the first column as an integer, or 0 if there is no
 * row. */
int64_t sql_execute(struct transaction *transaction, sqlite3_stmt *statement);

/* sql_prepare and sql_execute, for a statement without parameters. */
static inline int64_t sql_execute_text(struct transaction *transaction, const char *sql)
{
    return sql_execute(transaction, sql_prepare(transaction, sql, nullptr));
}

/* Executes one or more statements without parameters, and does not cache them. */
void sql_execute_script(struct transaction *transaction, const char *sql);

/* Decodes a row of `SELECT * FROM entries`. `cells` and `entry` borrow from `row`. */
void sql_read_entry(sqlite3_stmt *row, struct cell cells[COLUMN_COUNT], struct entry *entry);

#endif
