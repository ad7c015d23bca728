/* preemption.h: lets the writer end the snapshots of low-priority read jobs. Private to ledger/.
 *
 * A snapshot blocks checkpoints, so overlapping reads could otherwise keep erased values on disk
 * and make the WAL grow without limit. Thread-safe, with one preempting thread. */
#ifndef DAEMON_LEDGER_PREEMPTION_H
#define DAEMON_LEDGER_PREEMPTION_H

#include <pthread.h>
#include <stdatomic.h>
#include <stdint.h>

struct preemption {
    pthread_rwlock_t lock;        /* Shared by the preemptible reads. */
    _Atomic uint64_t deadline_ns; /* 0 unless the writer is waiting for the lock. */
    bool is_locked;               /* By the writer. */
};

void preemption_init(struct preemption *preemption);

/* These enclose a preemptible read, and must not be nested. The first blocks between
 * preemption_begin and preemption_end. */
void preemption_begin_read(struct preemption *preemption);
void preemption_end_read(struct preemption *preemption);

/* Polled by a preemptible read, which must end if this returns true. */
bool preemption_is_due(const struct preemption *preemption);

/* Blocks until the preemptible reads have ended, or until a timeout. They are preempted
 * after a grace period, in which short reads complete. */
void preemption_begin(struct preemption *preemption);
void preemption_end(struct preemption *preemption);

#endif
