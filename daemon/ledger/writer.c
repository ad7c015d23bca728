#include "daemon/ledger/writer.h"

#include "daemon/base/log.h"
#include "daemon/base/pool.h"

constexpr uint64_t SPIN_TIMEOUT_NS = 150'000; /* Enough for a client to send its next request. */
constexpr int64_t WAL_GROWTH_BYTES_MAX = 64 << 20;

static struct ledger_job *get_job(struct task *task)
{
    return task ? CONTAINER_OF(task, struct ledger_job, task) : nullptr;
}

static void run_job(struct transaction *transaction, struct ledger_job *job)
{
    struct chain_head previous_head = transaction->head;

    transaction->snapshot_seq = INT64_MAX;
    transaction->checkpoint = CHECKPOINT_NONE;
    if (job->rollback_on_failure)
        sql_execute_text(transaction, "SAVEPOINT job");
    job->succeeded = !transaction->error_code && job->work(job, transaction);
    job->checkpoint = job->succeeded ? transaction->checkpoint : CHECKPOINT_NONE;
    if (!job->rollback_on_failure)
        return;
    if (!job->succeeded && transaction->head.seq != previous_head.seq) {
        sql_execute_text(transaction, "ROLLBACK TO job");
        transaction->head = previous_head;
        transaction->tail_seq = 0;
    }
    sql_execute_text(transaction, "RELEASE job");
}

/* Returns nullptr if every WAL frame was copied into the database file, otherwise the cause. */
static const char *run_checkpoint(struct writer *writer, int mode)
{
    int frame_count, copied_count;

    if (mode == SQLITE_CHECKPOINT_TRUNCATE)
        guard_expect_wal_frames(writer->guard, false);
    int code = sqlite3_wal_checkpoint_v2(writer->transaction->db, nullptr, mode, &frame_count,
                                         &copied_count);

    if (code == SQLITE_BUSY || (code == SQLITE_OK && copied_count < frame_count))
        return "a verify, backup or SQL session is reading the ledger";
    return code == SQLITE_OK ? nullptr : sqlite3_errstr(code);
}

/* Does not wait for readers, because that would block every write. */
static bool try_truncate_wal(struct writer *writer)
{
    sqlite3_busy_timeout(writer->transaction->db, 0);
    bool is_truncated = !run_checkpoint(writer, SQLITE_CHECKPOINT_TRUNCATE);
    sqlite3_busy_timeout(writer->transaction->db, BUSY_TIMEOUT_MS);
    return is_truncated;
}

static bool checkpoint_wal(struct writer *writer, struct ledger_job *job)
{
    bool is_copy = job->checkpoint == CHECKPOINT_PASSIVE || job->checkpoint == CHECKPOINT_COPY;
    const char *cause;

    if (is_copy && (cause = run_checkpoint(writer, SQLITE_CHECKPOINT_PASSIVE)))
        return fail(job->error, ERROR_STORAGE_FAILED,
                    "the checkpoint is incomplete, so some commits are only in the WAL (%s); to "
                    "copy the ledger, use `pairscore backup`",
                    cause);

    /* Frames left in the WAL would be applied to an earlier copy that overwrites the file. */
    if (is_copy)
        try_truncate_wal(writer);

    /* secure_delete has zeroed the freed pages, but their old images are still in the WAL. */
    if (job->checkpoint == CHECKPOINT_ERASE &&
        (cause = run_checkpoint(writer, SQLITE_CHECKPOINT_TRUNCATE)))
        return fail(job->error, ERROR_STORAGE_FAILED,
                    "the values were dropped, but their bytes are still on disk because the WAL "
                    "could not be truncated (%s); retry the drop later",
                    cause);
    return true;
}

static bool run_job_checkpoint(struct writer *writer, struct ledger_job *job)
{
    if (job->checkpoint != CHECKPOINT_COPY && job->checkpoint != CHECKPOINT_ERASE)
        return checkpoint_wal(writer, job);
    preemption_begin(&writer->preemption);
    bool succeeded = checkpoint_wal(writer, job);
    preemption_end(&writer->preemption);
    return succeeded;
}

/* SQLite reuses the WAL only at a moment when no reader needs it. If an admin or a SQL session
 * blocks the truncation, the next attempt follows the same growth again. */
static void limit_wal_size(struct writer *writer)
{
    int64_t size_bytes = guard_get_wal_size(writer->guard);

    if (size_bytes < writer->wal_baseline_bytes)
        writer->wal_baseline_bytes = size_bytes;
    if (size_bytes - writer->wal_baseline_bytes <= WAL_GROWTH_BYTES_MAX)
        return;
    preemption_begin(&writer->preemption);
    writer->wal_baseline_bytes = try_truncate_wal(writer) ? 0 : size_bytes;
    preemption_end(&writer->preemption);
}

/* Logs only transitions, because a full disk fails every commit. */
static void log_commit_result(struct writer *writer)
{
    bool has_failed = writer->transaction->error_code != SQLITE_OK;

    if (has_failed && !writer->has_logged_failure)
        log_event("writes are failing: %s", writer->transaction->error_message);
    if (!has_failed && writer->has_logged_failure)
        log_event("writes succeed again");
    writer->has_logged_failure = has_failed;
}

static void commit_group(struct writer *writer, struct ledger_job *first)
{
    struct transaction *transaction = writer->transaction;

    if (writer->is_read_only)
        transaction_check(transaction, SQLITE_READONLY_RECOVERY);
    sql_execute_text(transaction, "BEGIN IMMEDIATE");
    if (writer->needs_head_reload)
        transaction_load_head(transaction);
    int64_t initial_seq = transaction->head.seq;
    if (writer->deferred_job)
        run_job(transaction, writer->deferred_job);
    for (struct ledger_job *job = first; job; job = get_job(job->task.next))
        run_job(transaction, job);
    /* After a later change, this commit is like any earlier one in the WAL. */
    guard_check_transaction(writer->guard, transaction);
    sql_execute_text(transaction, "COMMIT");
    if (!transaction->error_code && transaction->head.seq != initial_seq)
        guard_expect_wal_frames(writer->guard, true);
    guard_check_wal(writer->guard, transaction);
    if (!transaction->error_code)
        writer->deferred_job = nullptr;
    writer->needs_head_reload = transaction->error_code != SQLITE_OK;
    log_commit_result(writer);

    for (struct ledger_job *job = first, *next; job; job = next) {
        next = get_job(job->task.next);
        if (!transaction_report_error(transaction, job->error) || !run_job_checkpoint(writer, job))
            job->succeeded = false;
        writer->needs_erasure |= job->checkpoint == CHECKPOINT_ERASE_SOON;
        job->task.run(&job->task);
    }
    transaction_reset(transaction);
    if (writer->needs_erasure)
        writer->needs_erasure = !try_truncate_wal(writer);
    limit_wal_size(writer);
}

static void run_writer_loop(void *argument)
{
    struct writer *writer = argument;

    for (struct task *group; (group = queue_wait_all(&writer->jobs));) {
        bool should_spin = !group->next && get_job(group)->spin_after_commit;
        commit_group(writer, get_job(group));
        if (should_spin)
            queue_spin_wait(&writer->jobs, SPIN_TIMEOUT_NS);
    }
}

bool writer_start(struct writer *writer, struct transaction *transaction, struct guard *guard)
{
    *writer =
        (struct writer){.transaction = transaction, .guard = guard, .needs_head_reload = true};
    queue_init(&writer->jobs);
    preemption_init(&writer->preemption);
    if (thread_start(&writer->thread, run_writer_loop, writer))
        return true;
    queue_destroy(&writer->jobs);
    return false;
}

void writer_stop(struct writer *writer)
{
    queue_close(&writer->jobs);
    uv_thread_join(&writer->thread);
    /* SQLite's checkpoint on close is skipped if the file has moved or a SQL session is open. */
    const char *cause = guard_check(writer->guard) == GUARD_OVERWRITTEN
                            ? nullptr
                            : run_checkpoint(writer, SQLITE_CHECKPOINT_TRUNCATE);
    if (cause)
        log_event("the last commits may be only in the WAL (%s); keep it with the ledger", cause);
    queue_destroy(&writer->jobs);
}
