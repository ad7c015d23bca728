#include "daemon/ledger/upload.h"

#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/statvfs.h>

#include "daemon/ledger/transaction.h"
#include "daemon/ledger/values.h"

constexpr size_t BATCH_CHUNK_COUNT = LARGE_VALUES_BYTES / CHUNK_BYTES;
constexpr size_t WAL_RESERVE_BYTES = 4 * LARGE_VALUES_BYTES;

static const char INCOMPLETE_UPLOADS_SQL[] =
    "SELECT name FROM entries AS upload WHERE kind = 'upload' AND name IS NOT NULL AND NOT EXISTS ("
    "SELECT 1 FROM entries WHERE kind IN ('values', 'drop') AND name = upload.name AND "
    "seq > upload.seq)";

/* `job` is submitted once per batch, to write the chunks and, if necessary, to discard them. */
struct upload {
    struct ledger_job job;
    struct ledger *ledger;
    struct digest digest;
    struct slice bytes, created_by; /* Borrowed until ledger_upload_values returns. */
    size_t next_chunk;
    bool needs_batch, is_damaged;
    struct error discard_error; /* Not reported: the request has already ended. */
};

static bool has_chunks(struct transaction *transaction, const struct digest *digest)
{
    return sql_execute(transaction, SQL(transaction, "SELECT 1 FROM pieces WHERE sha256 = ?",
                                        SQL_BLOB(digest_get_bytes(digest))));
}

static bool is_incomplete(struct transaction *transaction, const struct digest *digest)
{
    return values_get_size(transaction, digest) < 0 &&
           sql_execute(transaction,
                       SQL(transaction, "SELECT min(piece) > 0 FROM pieces WHERE sha256 = ?",
                           SQL_BLOB(digest_get_bytes(digest))));
}

/* Checked in advance, because discarding also needs space and would fail on a full disk. */
static bool has_disk_space(const struct upload *upload, struct transaction *transaction)
{
    const char *path = ledger_get_path(upload->ledger);
    uint64_t remaining_bytes = upload->bytes.size - (upload->next_chunk - 1) * CHUNK_BYTES;
    int64_t used_bytes =
        sql_execute_text(transaction, "SELECT (page_count - freelist_count) * page_size FROM "
                                      "pragma_page_count, pragma_freelist_count, pragma_page_size");
    uint64_t page_overhead_bytes = remaining_bytes / 256;
    uint64_t required_bytes = (uint64_t)used_bytes + remaining_bytes + page_overhead_bytes;
    struct rlimit limit;
    struct statvfs disk;
    struct stat file;

    if (getrlimit(RLIMIT_FSIZE, &limit) == 0 && required_bytes > limit.rlim_cur)
        return false;
    if (stat(path, &file) != 0 || statvfs(path, &disk) != 0 || disk.f_blocks == 0)
        return true;
    return required_bytes + WAL_RESERVE_BYTES <=
           (uint64_t)file.st_size + (uint64_t)disk.f_bavail * disk.f_frsize;
}

static bool write_batch(struct ledger_job *job, struct transaction *transaction)
{
    struct upload *upload = CONTAINER_OF(job, struct upload, job);

    upload->needs_batch = values_get_size(transaction, &upload->digest) < 0;
    if (upload->needs_batch && !has_disk_space(upload, transaction))
        return fail(job->error, ERROR_STORAGE_FAILED,
                    "not enough disk space to store an array of %zu bytes in the ledger; free disk "
                    "space or drop other arrays, then retry",
                    upload->bytes.size);
    if (upload->needs_batch && !has_chunks(transaction, &upload->digest))
        values_append_entry(transaction, &upload->digest,
                            (struct entry){.kind = ENTRY_UPLOAD, .created_by = upload->created_by});
    for (size_t i = 0; upload->needs_batch && i < BATCH_CHUNK_COUNT; i++)
        upload->needs_batch =
            values_write_chunk(transaction, &upload->digest, upload->bytes, upload->next_chunk++);
    return true;
}

static bool inspect_stored_copy(struct ledger_job *job, struct transaction *transaction)
{
    struct upload *upload = CONTAINER_OF(job, struct upload, job);

    upload->needs_batch = values_get_size(transaction, &upload->digest) < 0;
    upload->is_damaged =
        !upload->needs_batch && !values_verify(transaction, &upload->digest, upload->bytes.size);
    return true;
}

static bool repair_stored_copy(struct ledger_job *job, struct transaction *transaction)
{
    struct upload *upload = CONTAINER_OF(job, struct upload, job);

    values_repair(transaction, &upload->digest, upload->bytes, upload->created_by);
    return true;
}

static bool discard_batch(struct ledger_job *job, struct transaction *transaction)
{
    struct upload *upload = CONTAINER_OF(job, struct upload, job);

    upload->needs_batch = false;
    if (!is_incomplete(transaction, &upload->digest))
        return true;
    sql_execute(transaction,
                SQL(transaction,
                    "DELETE FROM pieces WHERE rowid IN "
                    "(SELECT rowid FROM pieces WHERE sha256 = ? LIMIT ?)",
                    SQL_BLOB(digest_get_bytes(&upload->digest)), SQL_INTEGER(BATCH_CHUNK_COUNT)));
    upload->needs_batch = has_chunks(transaction, &upload->digest);
    if (upload->needs_batch)
        return true;
    transaction->checkpoint = CHECKPOINT_ERASE_SOON;
    values_record_drop(transaction, &upload->digest, (struct slice){},
                       slice_from_string("never completed"));
    return !transaction->error_code;
}

/* After a failure, the remaining chunks are discarded when the daemon next starts. */
static void on_batch_discarded(struct task *task)
{
    struct upload *upload = CONTAINER_OF(task, struct upload, job.task);

    if (upload->job.succeeded && upload->needs_batch)
        ledger_submit_job(upload->ledger, &upload->job);
    else
        free(upload);
}

static void start_discard(void *context)
{
    struct upload *upload = context;

    upload->job = (struct ledger_job){
        .work = discard_batch, .error = &upload->discard_error, .task.run = on_batch_discarded};
    ledger_submit_job(upload->ledger, &upload->job);
}

bool ledger_upload_values(struct ledger *ledger, const struct digest *digest, struct slice bytes,
                          struct slice created_by, msgpack_zone *zone, struct error *error)
{
    if (bytes.size <= LARGE_VALUES_BYTES)
        return true;
    struct upload *upload = malloc(sizeof *upload);
    if (!upload || !msgpack_zone_push_finalizer(zone, start_discard, upload)) {
        free(upload);
        return fail_out_of_memory(error);
    }
    /* values_store writes chunk 0, and completes the upload. */
    *upload = (struct upload){
        .job = {.work = inspect_stored_copy, .error = error},
        .ledger = ledger,
        .digest = *digest,
        .bytes = bytes,
        .created_by = created_by,
        .next_chunk = 1,
    };
    if (!ledger_read(ledger, &upload->job))
        return false;
    upload->job.work = upload->is_damaged ? repair_stored_copy : write_batch;
    do {
        if (!ledger_write(ledger, &upload->job))
            return false;
    } while (upload->needs_batch);
    return true;
}

void ledger_discard_uploads(struct ledger *ledger, struct transaction *transaction)
{
    sqlite3_stmt *rows = sql_prepare(transaction, INCOMPLETE_UPLOADS_SQL, nullptr);

    while (sql_step(transaction, rows)) {
        struct upload *upload = malloc(sizeof *upload);
        transaction_check_allocation(transaction, upload);
        if (!upload)
            continue;
        *upload = (struct upload){.ledger = ledger,
                                  .digest = values_parse_digest(cell_read(rows, 0).bytes)};
        start_discard(upload);
    }
}

bool ledger_check_uploads(struct transaction *transaction, int64_t *count)
{
    sqlite3_stmt *rows = sql_prepare(transaction, INCOMPLETE_UPLOADS_SQL, nullptr);
    bool is_consistent = true;

    for (*count = 0; sql_step(transaction, rows); ++*count) {
        struct digest digest = values_parse_digest(cell_read(rows, 0).bytes);
        is_consistent &= is_incomplete(transaction, &digest);
    }
    return is_consistent;
}
