/* ledger.h: the SQLite database, with one writer thread and a pool of read connections.
 *
 * Every job runs in a transaction. A read job sees a snapshot and runs on the caller's thread. A
 * write job runs on the writer thread and shares a commit with other jobs.
 *
 * Storage errors are sticky: after the first, lookups find nothing, writes do nothing, and the job
 * fails with storage_failed regardless of its return value. A job need not check each step. */
#ifndef DAEMON_LEDGER_LEDGER_H
#define DAEMON_LEDGER_LEDGER_H

#include "daemon/ledger/chain.h"
#include "daemon/ledger/damage.h"
#include "daemon/ledger/job.h"

struct ledger;

/* Brings a ledger of format `version` up to date. Returns false if it records damage in `audit` or
 * the transaction fails. */
typedef bool ledger_upgrade(struct transaction *transaction, int64_t version, struct audit *audit);

/* Opens the file, which may be empty. The caller must hold its lock file. Returns nullptr on
 * failure. A file that is not a ledger, or has a newer format, is not modified and fails with
 * bad_request.
 *
 * A file of an older format is passed to `upgrade`, in one transaction. If that finds
 * damage, the ledger keeps its format and is read-only. */
[[nodiscard]] struct ledger *ledger_open(const char *path, ledger_upgrade *upgrade,
                                         struct error *error);

/* The head when the ledger was opened, before any upgrade. */
struct chain_head ledger_get_initial_head(const struct ledger *ledger);

/* Returns the damage that prevented the upgrade, or nullptr. */
const struct audit *ledger_get_upgrade_damage(const struct ledger *ledger);

/* Completes the queued jobs, checkpoints and removes the WAL. No read job may be running. */
void ledger_close(struct ledger *ledger);

const char *ledger_get_path(const struct ledger *ledger);

/* Whether another process has deleted, moved or overwritten the ledger's files. If so, every job
 * fails. */
bool ledger_has_changed_externally(struct ledger *ledger);

const char *ledger_get_sqlite_version(void);

/* The size of the database file plus its WAL, in bytes. */
int64_t ledger_get_file_size(const struct ledger *ledger);

/* Interrupts long-running read jobs, current and future, so that they cannot delay a shutdown. */
void ledger_interrupt(struct ledger *ledger);

/* Runs `job` in a read transaction on the calling thread. */
[[nodiscard]] bool ledger_read(struct ledger *ledger, struct ledger_job *job);

/* Queues `job` for the writer. Jobs run in submission order. Jobs that are queued at the same time
 * share one commit, and all fail if it fails. */
void ledger_submit_job(struct ledger *ledger, struct ledger_job *job);

/* Runs `job` at the start of the next write transaction that commits, and not at all without one.
 * No other write job may be pending during the call. */
void ledger_defer_job(struct ledger *ledger, struct ledger_job *job);

/* Starts to empty the WAL into the database file, and does not wait. */
void ledger_flush_wal(struct ledger *ledger);

/* Submits `job` and blocks until it has completed. */
[[nodiscard]] bool ledger_write(struct ledger *ledger, struct ledger_job *job);

/* Called from a write job: checkpoints the WAL after the commit. The job fails if a reader blocks
 * the checkpoint. */
void ledger_request_checkpoint(struct transaction *transaction, enum checkpoint checkpoint);

struct backup_file {
    int fd; /* An unlinked file. The caller closes it. */
    int64_t size_bytes;
};

/* Copies a snapshot of the ledger into a new database, and runs `job` on the copy. */
[[nodiscard]] bool ledger_create_backup(struct ledger *ledger, struct ledger_job *job,
                                        struct backup_file *backup);

#endif
