/* job.h: a unit of work that runs in a ledger transaction. */
#ifndef DAEMON_LEDGER_JOB_H
#define DAEMON_LEDGER_JOB_H

#include <stdatomic.h>

#include "daemon/base/queue.h"
#include "schema/error.h"

struct transaction;

/* The WAL checkpoint that a job needs after its commit. */
enum checkpoint {
    CHECKPOINT_NONE,
    CHECKPOINT_PASSIVE,    /* Copy the WAL into the database file, unless a reader blocks that. */
    CHECKPOINT_COPY,       /* Also preempt reads. */
    CHECKPOINT_ERASE,      /* Also truncate the WAL, which holds old images of erased pages. */
    CHECKPOINT_ERASE_SOON, /* Truncate it after the first commit at which no reader blocks that. */
};

struct ledger_job {
    /* On failure, sets `error` and returns false. */
    bool (*work)(struct ledger_job *job, struct transaction *transaction);
    struct error *error;

    /* If not nullptr, setting the flag from any thread interrupts a read job. */
    const atomic_bool *is_cancelled;

    /* A checkpoint may interrupt this read job, which then fails with `was_preempted` set. */
    bool is_preemptible, was_preempted;

    /* Roll back the entries that `work` appended if it fails. Costs a savepoint. */
    bool rollback_on_failure;

    /* The writer busy-waits briefly after the commit, for a client that calls in a tight loop. */
    bool spin_after_commit;

    /* For ledger_submit_job: once the commit is synced or has failed, the writer sets `succeeded`
     * and calls `task.run` on its own thread. */
    struct task task;
    bool succeeded;

    enum checkpoint checkpoint; /* Private to the writer. */
};

#endif
