/* backup and backup.read: create a snapshot of the ledger, and download it in chunks. The snapshot
 * is an unlinked file that belongs to the caller, so no request contains a path on this host. */
#include <errno.h>
#include <unistd.h>

#include "daemon/base/log.h"
#include "daemon/methods/handler.h"

/* backup */

struct backup_job {
    struct chain_head head;
    int64_t size_bytes;
};

static bool read_head(struct call *call)
{
    struct backup_job *job = call->job;

    job->head = ledger_get_head(call->transaction);
    return true;
}

static bool create_snapshot(struct call *call)
{
    struct backup_job *job = call->job;
    struct backup_file snapshot;

    caller_close(call->caller);
    if (!ledger_create_backup(call->service->ledger, call_make_ledger_job(call, read_head),
                              &snapshot))
        return false;
    call->caller->snapshot = snapshot;
    job->size_bytes = snapshot.size_bytes;
    log_event("%.*s created a backup at head %s", SLICE_ARGS(call->caller->name),
              format_digest(&job->head.hash).text);
    return true;
}

static const struct field backup_result[] = {
    FIELD(struct backup_job, size_bytes, "bytes", COUNT),
    FIELD(struct backup_job, head.seq, "entries", COUNT),
    FIELD(struct backup_job, head.hash, "head", DIGEST),
};

const struct handler backup_handler = {
    .job_size = sizeof(struct backup_job),
    .result = {FIELDS(backup_result)},
    .executor = EXECUTOR_LONG,
    .prepare = create_snapshot,
};

/* backup.read */

constexpr size_t BACKUP_CHUNK_BYTES = 4 << 20;

struct read_job {
    int64_t offset;

    struct slice data;
};

/* At the end of the file, returns empty `data` and closes the snapshot. */
static bool read_chunk(struct call *call)
{
    struct read_job *job = call->job;
    const struct backup_file *snapshot = &call->caller->snapshot;

    if (!snapshot->size_bytes)
        return call_fail(call, ERROR_NOT_FOUND,
                         "this connection has no snapshot; call backup first");
    char *chunk = zone_allocate(call->zone, BACKUP_CHUNK_BYTES, 1);
    if (!chunk)
        return call_fail_out_of_memory(call);
    ssize_t size = job->offset < snapshot->size_bytes
                       ? pread(snapshot->fd, chunk, BACKUP_CHUNK_BYTES, job->offset)
                       : 0;
    if (size < 0)
        return call_fail(call, ERROR_STORAGE_FAILED, "cannot read the snapshot: %s",
                         strerror(errno));
    if (size == 0)
        caller_close(call->caller);
    job->data = (struct slice){chunk, (size_t)size};
    return true;
}

static const struct field read_params[] = {
    FIELD(struct read_job, offset, "offset", COUNT, .is_required = true)};

static const struct field read_result[] = {FIELD(struct read_job, data, "data", BYTES)};

const struct handler backup_read_handler = {
    .job_size = sizeof(struct read_job),
    .params = {FIELDS(read_params)},
    .result = {FIELDS(read_result)},
    .executor = EXECUTOR_QUERY,
    .prepare = read_chunk,
};
