#include "daemon/ledger/transaction.h"

#include <assert.h>
#include <stdio.h>

#include "daemon/ledger/damage.h"

struct transaction *transaction_open(const char *path, int flags)
{
    struct transaction *transaction = calloc(1, sizeof *transaction);

    if (!transaction || !msgpack_zone_init(&transaction->scratch, 8192)) {
        free(transaction);
        return nullptr;
    }
    int code = sqlite3_open_v2(path, &transaction->db, flags | SQLITE_OPEN_NOMUTEX, nullptr);
    if (transaction_check(transaction, code)) {
        sqlite3_busy_timeout(transaction->db, BUSY_TIMEOUT_MS);
        sqlite3_db_config(transaction->db, SQLITE_DBCONFIG_TRUSTED_SCHEMA, 0, nullptr);
        sqlite3_db_config(transaction->db, SQLITE_DBCONFIG_ENABLE_TRIGGER, 0, nullptr);
    }
    return transaction;
}

void transaction_close(struct transaction *transaction)
{
    if (!transaction)
        return;
    for (size_t i = 0; i < STATEMENTS_MAX; i++)
        sqlite3_finalize(transaction->statements[i].prepared);
    for (size_t i = 0; i < INSERTS_MAX; i++)
        sqlite3_finalize(transaction->inserts[i].prepared);
    sqlite3_close(transaction->db);
    segment_free(&transaction->tail);
    buffer_free(&transaction->page_buffer);
    msgpack_zone_destroy(&transaction->scratch);
    free(transaction);
}

bool transaction_check(struct transaction *transaction, int code)
{
    if (!transaction->error_code && code != SQLITE_OK && code != SQLITE_ROW &&
        code != SQLITE_DONE) {
        bool has_message = sqlite3_errcode(transaction->db) == code;
        transaction->error_code = code;
        snprintf(transaction->error_message, sizeof transaction->error_message, "%s",
                 has_message ? sqlite3_errmsg(transaction->db) : sqlite3_errstr(code));
    }
    return !transaction->error_code;
}

bool transaction_check_allocation(struct transaction *transaction, bool is_allocated)
{
    transaction_check(transaction, is_allocated ? SQLITE_OK : SQLITE_NOMEM);
    return is_allocated;
}

bool transaction_report_error(const struct transaction *transaction, struct error *error)
{
    switch (transaction->error_code) {
    case SQLITE_OK:
        return true;
    case SQLITE_NOMEM:
        return fail_out_of_memory(error);
    case SQLITE_INTERRUPT:
        return fail(error, ERROR_STORAGE_FAILED,
                    "the daemon is shutting down; retry the call after it restarts");
    case SQLITE_READONLY_DBMOVED:
        return fail(error, ERROR_STORAGE_FAILED,
                    "another process deleted, moved or overwrote the ledger or its WAL; reconnect, "
                    "then retry");
    case SQLITE_READONLY_RECOVERY: /* Extended codes are disabled, so only the writer sets this. */
        return fail(error, ERROR_STORAGE_FAILED, "%s", NOT_UPGRADED_MESSAGE);
    case SQLITE_CORRUPT:
        return fail(error, ERROR_STORAGE_FAILED,
                    "the ledger is damaged (%s); run `pairscore verify`, and restore a backup",
                    transaction->error_message);
    default:
        return fail(error, ERROR_STORAGE_FAILED,
                    "ledger storage failed (%s); check the disk and its free space, then retry",
                    transaction->error_message);
    }
}

void transaction_reset(struct transaction *transaction)
{
    if (transaction->error_code)
        transaction->tail_seq = 0;
    transaction->error_code = SQLITE_OK;
    if (!sqlite3_get_autocommit(transaction->db))
        sql_execute_text(transaction, "ROLLBACK");
    /* If ROLLBACK failed, the next BEGIN fails too, which leads back to this function. */
    transaction->error_code = SQLITE_OK;
}

void transaction_load_head(struct transaction *transaction)
{
    sqlite3_stmt *row =
        sql_prepare(transaction,
                    "SELECT seq, hash, created_at FROM entries ORDER BY seq DESC LIMIT 1", nullptr);
    struct chain_head *head = &transaction->head;

    *head = (struct chain_head){};
    if (sql_step(transaction, row)) {
        head->seq = sqlite3_column_int64(row, 0);
        cell_store_in_field(&(struct field){.type = FIELD_DIGEST}, &head->hash, cell_read(row, 1));
        head->created_at = sqlite3_column_int64(row, 2);
        sql_reset(row);
    }
    transaction->snapshot_seq = INT64_MAX;
}

sqlite3_stmt *sql_prepare(struct transaction *transaction, const char *sql,
                          const struct cell *cells)
{
    struct cached_statement *statement = transaction->statements;

    if (transaction->error_code)
        return nullptr;
    while (statement->sql && statement->sql != sql)
        statement++;
    assert(statement < transaction->statements + STATEMENTS_MAX - 1);
    if (!statement->sql &&
        !transaction_check(transaction,
                           sqlite3_prepare_v3(transaction->db, sql, -1, SQLITE_PREPARE_PERSISTENT,
                                              &statement->prepared, nullptr)))
        return nullptr;
    statement->sql = sql;
    for (int i = 0; cells && i < sqlite3_bind_parameter_count(statement->prepared); i++)
        transaction_check(transaction, cell_bind(statement->prepared, i + 1, cells[i]));
    return statement->prepared;
}

bool sql_step(struct transaction *transaction, sqlite3_stmt *statement)
{
    int code = transaction->error_code ? SQLITE_DONE : sqlite3_step(statement);

    if (code == SQLITE_ROW)
        return true;
    transaction_check(transaction, code);
    sql_reset(statement);
    return false;
}

int64_t sql_execute(struct transaction *transaction, sqlite3_stmt *statement)
{
    if (!sql_step(transaction, statement))
        return 0;
    int64_t value = sqlite3_column_int64(statement, 0);
    sql_reset(statement);
    return value;
}

void sql_execute_script(struct transaction *transaction, const char *sql)
{
    if (!transaction->error_code)
        transaction_check(transaction,
                          sqlite3_exec(transaction->db, sql, nullptr, nullptr, nullptr));
}

void sql_read_entry(sqlite3_stmt *row, struct cell cells[COLUMN_COUNT], struct entry *entry)
{
    *entry = (struct entry){};
    for (int i = 0; i < COLUMN_COUNT; i++) {
        cells[i] = cell_read(row, i);
        if (cells[i].type != SQLITE_NULL)
            cell_store_in_field(&entry_record.fields[i], entry, cells[i]);
    }
}
