#include "daemon/ledger/wal_recovery.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "daemon/base/log.h"
#include "daemon/ledger/transaction.h"

/* The start of the -shm file, which holds two copies of it. See SQLite's walformat.html. */
struct wal_index_header {
    uint8_t earlier_fields[16];
    uint32_t frame_count, database_page_count;
    uint8_t later_fields[24];
};

/* These queries work on every ledger format. */
static const char IS_CONSISTENT_SQL[] =
    "SELECT (SELECT * FROM pragma_integrity_check(1)) = 'ok' AND "
    "(SELECT count(*) = ifnull(max(seq), 0) FROM entries NOT INDEXED)";
static const char HAS_ENTRY_SQL[] = "SELECT 1 FROM entries WHERE seq = ? AND hash = ?";

/* Returns zeros if there is no index. */
static struct wal_index_header read_wal_index_header(const struct ledger_files *files)
{
    int fd = open(files->shm_path, O_RDONLY | O_CLOEXEC);
    struct wal_index_header header;
    bool is_read = fd >= 0 && read(fd, &header, sizeof header) == sizeof header;

    if (fd >= 0)
        close(fd);
    return is_read ? header : (struct wal_index_header){};
}

/* An immutable connection ignores the WAL. */
static struct transaction *open_without_wal(const char *path)
{
    char uri[sizeof "file:?immutable=1" + sizeof "%ff" * PATH_MAX];
    char *end = stpcpy(uri, "file:");

    for (; *path; path++)
        end += sprintf(end, "%%%02x", (unsigned char)*path);
    stpcpy(end, "?immutable=1");
    return transaction_open(uri, SQLITE_OPEN_READONLY | SQLITE_OPEN_URI);
}

/* integrity_check reports a failed read as damage, so a negative result must be reproducible. */
static bool is_consistent(struct transaction *transaction)
{
    for (int attempt = 0; attempt < 2; attempt++)
        if (sql_execute_text(transaction, IS_CONSISTENT_SQL))
            return true;
    return false;
}

/* Damage is an answer to a query here, but an I/O error is not. */
static bool report_io_error(const struct transaction *transaction, struct error *error)
{
    int code = transaction->error_code;

    return code == SQLITE_CORRUPT || code == SQLITE_NOTADB || code == SQLITE_ERROR ||
           transaction_report_error(transaction, error);
}

/* Sets *is_continuation if applying the WAL yields a consistent ledger whose chain contains `head`.
 */
static bool check_continuation(const struct ledger_files *files, const struct chain_head *head,
                               bool *is_continuation, struct error *error)
{
    struct transaction *combined = transaction_open(files->path, SQLITE_OPEN_READONLY);

    if (!combined)
        return fail_out_of_memory(error);
    int64_t page_count = sql_execute_text(combined, "PRAGMA page_count");
    int64_t page_size = sql_execute_text(combined, "PRAGMA page_size");
    bool has_head = sql_execute(combined, SQL(combined, HAS_ENTRY_SQL, SQL_INTEGER(head->seq),
                                              SQL_BLOB(digest_get_bytes(&head->hash))));
    *is_continuation = (has_head || head->seq == 0) && is_consistent(combined);
    bool succeeded = report_io_error(combined, error);
    transaction_close(combined);

    /* The queries ignore pages beyond the size in the database's header, which the WAL may have. */
    struct wal_index_header index = read_wal_index_header(files);
    *is_continuation &= index.frame_count == 0 || index.database_page_count == page_count ||
                        index.database_page_count * page_size == files->identity.st_size;
    return succeeded;
}

/* A WAL matches if it continues the database file. It also matches a file that is inconsistent
 * alone, as an interrupted checkpoint leaves it. */
static bool compare_contents(const struct ledger_files *files, bool is_overwritten, bool *is_match,
                             struct error *error)
{
    struct transaction *alone = open_without_wal(files->path);

    if (!alone)
        return fail_out_of_memory(error);
    transaction_load_head(alone);
    bool succeeded = check_continuation(files, &alone->head, is_match, error);
    *is_match = *is_match || (!is_overwritten && !is_consistent(alone));
    succeeded = succeeded && report_io_error(alone, error);
    transaction_close(alone);
    return succeeded;
}

/* An open SQL session keeps the WAL index alive, with its record of the frames that were copied to
 * the database file. A zeroed header makes the next connection rebuild the index from the WAL. */
static void invalidate_wal_index(const struct ledger_files *files)
{
    static const struct wal_index_header zeroed_headers[2];
    int fd = open(files->shm_path, O_WRONLY | O_CLOEXEC | O_NOFOLLOW);

    if (fd < 0)
        return;
    if (write(fd, zeroed_headers, sizeof zeroed_headers) < 0)
        unlink(files->shm_path);
    close(fd);
}

/* An open SQL session keeps using the old WAL, so it must not share the index of the next one. */
static bool remove_wal(const struct ledger_files *files, struct error *error)
{
    struct stat wal = file_get_status(files->wal_path);
    char stale_path[PATH_MAX];

    unlink(files->shm_path);
    if (wal.st_size == 0) {
        unlink(files->wal_path);
        return true;
    }
    if (!format_path(stale_path, "%s.stale", files->wal_path) ||
        (unlink(stale_path), rename(files->wal_path, stale_path)) != 0)
        return fail(error, ERROR_STORAGE_FAILED,
                    "%s belongs to another file, and cannot be renamed (%s); remove it",
                    files->wal_path, strerror(errno));
    file_unlink_if_matches(&wal, files->wal_link_path);
    log_event("the WAL of %s belonged to another file, and was renamed to %s", files->path,
              stale_path);
    return true;
}

/* Keeps the file at `wal_path` if it belongs to the ledger, and otherwise removes it. */
static bool validate_wal(const struct ledger_files *files, bool is_overwritten, struct error *error)
{
    struct stat wal = file_get_status(files->wal_path);
    int change_order = compare_timespecs(files->identity.st_ctim, wal.st_mtim);
    bool is_linked = file_matches_path(&wal, files->wal_link_path), is_match = true;

    if (!wal.st_ino || !ledger_files_read_header(files).is_wal_mode ||
        (wal.st_size == 0 && read_wal_index_header(files).frame_count > 0))
        return remove_wal(files, error);
    /* A shutdown truncates the WAL right after its last write to the database file. */
    if (!is_overwritten && (wal.st_size == 0 ? change_order <= 0 : is_linked && change_order < 0))
        return true;
    invalidate_wal_index(files);
    if (wal.st_size > 0 && !compare_contents(files, is_overwritten, &is_match, error))
        return false;
    return is_match || remove_wal(files, error);
}

/* The link is copied, because its file may also be the WAL under the ledger's previous name. */
static bool restore_wal_from_link(const struct ledger_files *files, struct error *error)
{
    if (!remove_wal(files, error))
        return false;
    if (file_copy(files->wal_link_path, files->wal_path) && file_sync(files->wal_path) &&
        file_sync_directory(files->wal_path))
        return true;
    error_set(error, ERROR_STORAGE_FAILED, "cannot copy %s to %s (%s); free disk space, then retry",
              files->wal_link_path, files->wal_path, strerror(errno));
    unlink(files->wal_path);
    return false;
}

/* Only the creation of a ledger uses a rollback journal. Beside a consistent ledger, it is either
 * obsolete or another file's, and rolling it back would truncate the ledger. */
static bool remove_stale_journal(const struct ledger_files *files, struct error *error)
{
    char journal_path[PATH_MAX];

    if (!format_path(journal_path, "%s-journal", files->path) || access(journal_path, F_OK) != 0)
        return true;
    struct transaction *alone = open_without_wal(files->path);
    if (!alone)
        return fail_out_of_memory(error);
    if (is_consistent(alone))
        unlink(journal_path);
    bool succeeded = report_io_error(alone, error);
    transaction_close(alone);
    return succeeded;
}

bool recover_wal(const struct ledger_files *files, bool is_overwritten, struct error *error)
{
    bool is_ledger = ledger_files_read_header(files).format > 0 || files->identity.st_size == 0;

    if (!is_ledger && access(files->wal_link_path, F_OK) != 0)
        return true; /* The WAL of another program's database is not modified. */
    if (!remove_stale_journal(files, error) || !validate_wal(files, is_overwritten, error))
        return false;
    if (file_get_status(files->wal_path).st_size > 0 ||
        file_get_status(files->wal_link_path).st_size == 0)
        return true;
    if (!restore_wal_from_link(files, error) || !validate_wal(files, is_overwritten, error))
        return false;
    if (access(files->wal_path, F_OK) != 0) /* The link belonged to another file. */
        unlink(files->wal_link_path);
    return true;
}
