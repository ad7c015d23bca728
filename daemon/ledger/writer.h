/* writer.h: the single writer thread and its group commit. Private to ledger/.
 *
 * This thread also runs every checkpoint: before SQLite 3.51.3, a checkpoint that races with
 * another connection's commit can lose data. */
#ifndef DAEMON_LEDGER_WRITER_H
#define DAEMON_LEDGER_WRITER_H

#include "daemon/ledger/guard.h"
#include "daemon/ledger/preemption.h"
#include "daemon/ledger/transaction.h"

struct writer {
    struct transaction *transaction;
    struct guard *guard;
    struct ledger_job *deferred_job; /* Runs first in each transaction, until one commits. */
    struct queue jobs;
    struct preemption preemption;
    uv_thread_t thread;
    int64_t wal_baseline_bytes; /* The WAL's smallest size since limit_wal_size last acted. */
    bool needs_head_reload;     /* The last commit failed, or there has been none. */
    bool has_logged_failure;
    bool is_read_only;  /* Set before the first job, to fail every job. */
    bool needs_erasure; /* A CHECKPOINT_ERASE_SOON is pending. */
};

/* Borrows `transaction` and `guard` until writer_stop. Fails if the thread cannot be created. */
[[nodiscard]] bool writer_start(struct writer *writer, struct transaction *transaction,
                                struct guard *guard);

/* Blocks until all queued jobs have completed. Then empties the WAL into the database file, unless
 * that was overwritten or a reader blocks it. */
void writer_stop(struct writer *writer);

#endif
