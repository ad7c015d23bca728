#include "daemon/ledger/migrations.h"

#include <inttypes.h>
#include <stdio.h>
#include <sys/stat.h>

/* The files of migrations/, in order. A ledger's user_version is the number applied. */
static const char *const migrations[] = {
    (const char[]){
#embed "migrations/0001_ledger.sql" suffix(, 0)
    },
    (const char[]){
#embed "migrations/0002_format_2.sql" suffix(, 0)
    },
};
static_assert(COUNT_OF(migrations) == LATEST_VERSION);

bool migrations_read_version(struct transaction *transaction, const char *path, int64_t *version,
                             struct error *error)
{
    int64_t application_id = sql_execute_text(transaction, "PRAGMA application_id");
    struct stat file;

    *version = sql_execute_text(transaction, "PRAGMA user_version");
    if (transaction->error_code != SQLITE_NOTADB && !transaction_report_error(transaction, error))
        return false;
    /* The size is checked after the reads, which roll back a creation that a crash interrupted. */
    if (stat(path, &file) == 0 && file.st_size == 0)
        return true;
    if (application_id != APPLICATION_ID || *version < 1)
        return fail(error, ERROR_BAD_REQUEST,
                    "%s is not a pairscore ledger, and was not modified; use another path", path);
    if (*version > LATEST_VERSION)
        return fail(error, ERROR_BAD_REQUEST,
                    "%s was written by a newer pairscore (format %" PRId64
                    "; this build supports up to %" PRId64
                    "), and was not modified; upgrade pairscore",
                    path, *version, LATEST_VERSION);
    return true;
}

void migrations_apply(struct transaction *transaction, int64_t from_version, int64_t to_version)
{
    char pragmas[128];

    for (int64_t version = from_version; version < to_version; version++)
        sql_execute_script(transaction, migrations[version]);
    snprintf(pragmas, sizeof pragmas, "PRAGMA application_id = %u; PRAGMA user_version = %" PRId64,
             APPLICATION_ID, to_version);
    sql_execute_script(transaction, pragmas);
}
