#include "daemon/ledger/ledger.h"

#include <errno.h>
#include <fcntl.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "daemon/base/log.h"
#include "daemon/ledger/migrations.h"
#include "daemon/ledger/wal_recovery.h"
#include "daemon/ledger/writer.h"

constexpr size_t SUFFIX_BYTES_MAX = 16;
constexpr int INTERRUPT_CHECK_INSTRUCTIONS = 1000; /* Of SQLite's virtual machine. */

struct ledger {
    struct ledger_files files;
    struct guard guard;
    char backup_path[PATH_MAX + SUFFIX_BYTES_MAX];
    struct writer writer;
    struct chain_head initial_head;
    struct audit upgrade_audit;
    struct ledger_job flush_job;
    struct error flush_error; /* Not reported: the WAL keeps the commits. */
    atomic_bool is_flush_pending, is_interrupted;
    pthread_mutex_t backup_lock;
    pthread_mutex_t readers_lock;
    struct transaction *idle_readers; /* A stack, so that the newest tail segment is reused. */
};

static const char WRITER_SETTINGS[] = "PRAGMA synchronous = FULL;"
                                      "PRAGMA secure_delete = ON;"
                                      "PRAGMA temp_store = MEMORY;"
                                      "PRAGMA cache_size = -4096;"
                                      "PRAGMA journal_size_limit = 16777216;";

static void upgrade_database(struct ledger *ledger, struct transaction *transaction,
                             int64_t version, ledger_upgrade *upgrade)
{
    sql_execute_script(transaction, "BEGIN IMMEDIATE");
    if (upgrade(transaction, version, &ledger->upgrade_audit)) {
        sql_execute_script(transaction, "COMMIT");
    } else if (!transaction->error_code) {
        transaction_reset(transaction);
        log_event("%s: %s", NOT_UPGRADED_MESSAGE, ledger->upgrade_audit.damage.message);
    }
}

static bool initialize_database(struct ledger *ledger, struct transaction *transaction,
                                ledger_upgrade *upgrade, struct error *error)
{
    struct ledger_header header = ledger_files_read_header(&ledger->files);
    bool had_wal = access(ledger->files.wal_path, F_OK) == 0;
    int64_t version;

    if (!transaction_report_error(transaction, error))
        return false;
    guard_install(&ledger->guard, &ledger->files, transaction->db);
    if (!header.is_wal_mode && header.format >= 1 &&
        header.format <= LATEST_VERSION) /* A backup. */
        transaction_check(transaction, ledger_files_set_wal_mode(transaction->db));
    if (!migrations_read_version(transaction, ledger->files.path, &version, error)) {
        /* Closing must not checkpoint an existing WAL into the rejected file. */
        sqlite3_db_config(transaction->db, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, had_wal, nullptr);
        return false;
    }
    if (version == 0)
        chmod(ledger->files.path, 0600);
    else
        transaction_load_head(transaction);
    ledger->initial_head = transaction->head;
    sql_execute_script(transaction, WRITER_SETTINGS);
    if (version < LATEST_VERSION)
        upgrade_database(ledger, transaction, version, upgrade);
    sql_execute_script(transaction, "PRAGMA journal_mode = WAL");
    transaction_load_head(transaction); /* The first read opens the WAL. */
    if (!transaction->error_code)
        guard_track_wal(&ledger->guard, transaction->db);
    return transaction_report_error(transaction, error);
}

struct ledger *ledger_open(const char *path, ledger_upgrade *upgrade, struct error *error)
{
    struct ledger *ledger = calloc(1, sizeof *ledger);
    struct transaction *transaction = nullptr;

    sqlite3_config(SQLITE_CONFIG_MEMSTATUS, 0); /* Avoids a global lock per allocation. */
    if (!ledger || !ledger_files_open(&ledger->files, path)) {
        error_set(error, ERROR_STORAGE_FAILED, "cannot open %s: %s", path, strerror(errno));
        free(ledger);
        return nullptr;
    }
    error_set(error, ERROR_INTERNAL, "out of memory while opening the ledger");
    if (!recover_wal(&ledger->files, false, error))
        goto failed;
    snprintf(ledger->backup_path, sizeof ledger->backup_path, "%s-snapshot", path);
    pthread_mutex_init(&ledger->backup_lock, nullptr);
    pthread_mutex_init(&ledger->readers_lock, nullptr);
    transaction = transaction_open(path, SQLITE_OPEN_READWRITE);
    if (!transaction || !initialize_database(ledger, transaction, upgrade, error) ||
        !writer_start(&ledger->writer, transaction, &ledger->guard))
        goto failed;
    ledger->writer.is_read_only = ledger_get_upgrade_damage(ledger) != nullptr;
    unlink(ledger->backup_path); /* A crash during a backup leaves this file. */
    return ledger;
failed:
    transaction_close(transaction);
    ledger_files_close(&ledger->files);
    free(ledger);
    return nullptr;
}

struct chain_head ledger_get_initial_head(const struct ledger *ledger)
{
    return ledger->initial_head;
}

const struct audit *ledger_get_upgrade_damage(const struct ledger *ledger)
{
    return ledger->upgrade_audit.damage.code != ERROR_NONE ? &ledger->upgrade_audit : nullptr;
}

/* SQLite removes the WAL by path when the last connection closes. After an external change, that
 * path may name another ledger's WAL, or one that is still needed. */
static void close_database(struct ledger *ledger)
{
    struct ledger_files *files = &ledger->files;
    struct transaction *transaction = ledger->writer.transaction;
    enum guard_state state = guard_check(&ledger->guard);
    bool is_wal_empty = ledger_files_get_wal_size(files) == 0;
    struct error error;

    sqlite3_db_config(transaction->db, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, state != GUARD_INTACT,
                      nullptr);
    if (state != GUARD_INTACT && is_wal_empty) {
        file_unlink_if_matches(&ledger->guard.wal_identity, files->wal_path);
        file_unlink_if_matches(&ledger->guard.shm_identity, files->shm_path);
    }
    transaction_close(transaction);
    if (state == GUARD_OVERWRITTEN && file_matches_path(&files->identity, files->path)) {
        file_wait_for_writers(files->fd);
        if (!recover_wal(files, true, &error))
            log_event("%s", error.message);
    }
    if (file_get_status(files->wal_link_path).st_size == 0)
        unlink(files->wal_link_path);
}

void ledger_close(struct ledger *ledger)
{
    writer_stop(&ledger->writer);
    for (struct transaction *reader = ledger->idle_readers, *next; reader; reader = next) {
        next = reader->next_idle;
        transaction_close(reader);
    }
    close_database(ledger);
    ledger_files_close(&ledger->files);
    free(ledger);
}

const char *ledger_get_path(const struct ledger *ledger)
{
    return ledger->files.path;
}

bool ledger_has_changed_externally(struct ledger *ledger)
{
    return guard_check(&ledger->guard) != GUARD_INTACT;
}

const char *ledger_get_sqlite_version(void)
{
    return sqlite3_libversion();
}

int64_t ledger_get_file_size(const struct ledger *ledger)
{
    return file_get_status(ledger->files.path).st_size +
           file_get_status(ledger->files.wal_path).st_size;
}

void ledger_interrupt(struct ledger *ledger)
{
    ledger->is_interrupted = true;
}

/* The conditions that interrupt one read job. */
struct interrupt_flags {
    const atomic_bool *is_stopping, *is_cancelled;
    const struct preemption *preemption; /* nullptr if the job is not preemptible. */
    bool was_preempted;
};

static int poll_interrupt(void *context)
{
    struct interrupt_flags *flags = context;

    flags->was_preempted |= flags->preemption && preemption_is_due(flags->preemption);
    return flags->was_preempted || *flags->is_stopping ||
           (flags->is_cancelled && *flags->is_cancelled);
}

/* `flags` must stay valid until release_reader. */
static struct transaction *acquire_reader(struct ledger *ledger, struct interrupt_flags *flags)
{
    pthread_mutex_lock(&ledger->readers_lock);
    struct transaction *reader = ledger->idle_readers;
    if (reader)
        ledger->idle_readers = reader->next_idle;
    pthread_mutex_unlock(&ledger->readers_lock);

    if (!reader) {
        reader = transaction_open(ledger->files.path, SQLITE_OPEN_READONLY);
        if (reader) /* Its first read would create a missing WAL. */
            guard_check_transaction(&ledger->guard, reader);
    }
    if (reader && !reader->error_code) {
        sqlite3_progress_handler(reader->db, INTERRUPT_CHECK_INSTRUCTIONS, poll_interrupt, flags);
        if (flags->is_cancelled && *flags->is_cancelled)
            transaction_check(reader, SQLITE_INTERRUPT);
    }
    return reader;
}

static void release_reader(struct ledger *ledger, struct transaction *reader)
{
    if (reader->db)
        sqlite3_progress_handler(reader->db, 0, nullptr, nullptr);
    if (reader->error_code) {
        transaction_close(reader);
        return;
    }
    pthread_mutex_lock(&ledger->readers_lock);
    reader->next_idle = ledger->idle_readers;
    ledger->idle_readers = reader;
    pthread_mutex_unlock(&ledger->readers_lock);
}

static bool run_read_job(struct ledger *ledger, struct transaction *reader, struct ledger_job *job)
{
    sql_execute_text(reader, "BEGIN");
    transaction_load_head(reader);
    bool succeeded = !reader->error_code && job->work(job, reader);
    sql_execute_text(reader, "ROLLBACK");
    guard_check_transaction(&ledger->guard, reader);
    return transaction_report_error(reader, job->error) && succeeded;
}

bool ledger_read(struct ledger *ledger, struct ledger_job *job)
{
    struct preemption *preemption = job->is_preemptible ? &ledger->writer.preemption : nullptr;
    struct interrupt_flags flags = {.is_stopping = &ledger->is_interrupted,
                                    .is_cancelled = job->is_cancelled,
                                    .preemption = preemption};
    struct transaction *reader = acquire_reader(ledger, &flags);

    if (!reader)
        return fail_out_of_memory(job->error);
    if (preemption)
        preemption_begin_read(preemption);
    bool succeeded = run_read_job(ledger, reader, job);
    job->was_preempted = flags.was_preempted && reader->error_code == SQLITE_INTERRUPT;
    release_reader(ledger, reader); /* A failed reader keeps its snapshot until it is closed. */
    if (preemption)
        preemption_end_read(preemption);
    if (job->was_preempted)
        return fail(job->error, ERROR_STORAGE_FAILED,
                    "the read was interrupted because it blocked a checkpoint; retry the call");
    return succeeded;
}

void ledger_submit_job(struct ledger *ledger, struct ledger_job *job)
{
    queue_push(&ledger->writer.jobs, &job->task);
}

void ledger_defer_job(struct ledger *ledger, struct ledger_job *job)
{
    ledger->writer.deferred_job = job;
}

static bool request_truncation(struct ledger_job *, struct transaction *transaction)
{
    transaction->checkpoint = CHECKPOINT_ERASE_SOON;
    return true;
}

static void on_flushed(struct task *task)
{
    CONTAINER_OF(task, struct ledger, flush_job.task)->is_flush_pending = false;
}

void ledger_flush_wal(struct ledger *ledger)
{
    if (ledger_files_get_wal_size(&ledger->files) == 0 ||
        atomic_exchange(&ledger->is_flush_pending, true))
        return;
    ledger->flush_job = (struct ledger_job){
        .work = request_truncation, .error = &ledger->flush_error, .task.run = on_flushed};
    ledger_submit_job(ledger, &ledger->flush_job);
}

void ledger_request_checkpoint(struct transaction *transaction, enum checkpoint checkpoint)
{
    transaction->checkpoint = checkpoint;
}

struct blocking_job {
    struct ledger_job wrapper, *job;
    uv_sem_t completion;
};

static bool run_blocking_job(struct ledger_job *wrapper, struct transaction *transaction)
{
    struct ledger_job *job = CONTAINER_OF(wrapper, struct blocking_job, wrapper)->job;

    return job->work(job, transaction);
}

static void signal_completion(struct task *task)
{
    uv_sem_post(&CONTAINER_OF(task, struct blocking_job, wrapper.task)->completion);
}

bool ledger_write(struct ledger *ledger, struct ledger_job *job)
{
    struct blocking_job blocking = {.wrapper = *job, .job = job};

    blocking.wrapper.work = run_blocking_job;
    blocking.wrapper.task.run = signal_completion;
    if (uv_sem_init(&blocking.completion, 0) != 0)
        return fail_out_of_memory(job->error);
    ledger_submit_job(ledger, &blocking.wrapper);
    uv_sem_wait(&blocking.completion);
    uv_sem_destroy(&blocking.completion);
    return blocking.wrapper.succeeded;
}

static bool copy_database(struct ledger *ledger, const char *path, const struct ledger_job *job)
{
    struct interrupt_flags flags = {.is_stopping = &ledger->is_interrupted,
                                    .is_cancelled = job->is_cancelled};
    struct transaction *reader = acquire_reader(ledger, &flags);

    if (!reader)
        return fail_out_of_memory(job->error);
    sql_execute(reader, SQL(reader, "VACUUM INTO ?", SQL_TEXT(slice_from_string(path))));
    bool is_copied = transaction_report_error(reader, job->error);
    release_reader(ledger, reader);
    return is_copied;
}

bool ledger_create_backup(struct ledger *ledger, struct ledger_job *job, struct backup_file *backup)
{
    const char *path = ledger->backup_path;
    struct transaction *copy = nullptr;
    bool succeeded = false;

    pthread_mutex_lock(&ledger->backup_lock);
    backup->fd = open(path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (backup->fd < 0) {
        error_set(job->error, ERROR_STORAGE_FAILED, "cannot create %s: %s", path, strerror(errno));
    } else if (copy_database(ledger, path, job)) {
        copy = transaction_open(path, SQLITE_OPEN_READONLY);
        succeeded = copy ? run_read_job(ledger, copy, job) : fail_out_of_memory(job->error);
    }
    transaction_close(copy);
    backup->size_bytes = file_get_status(path).st_size;
    unlink(path);
    pthread_mutex_unlock(&ledger->backup_lock);
    if (!succeeded && backup->fd >= 0)
        close(backup->fd);
    return succeeded;
}
