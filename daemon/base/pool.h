/* pool.h: a thread pool. libuv has a single global pool; with separate pools, a long job cannot
 * delay a score. */
#ifndef DAEMON_BASE_POOL_H
#define DAEMON_BASE_POOL_H

#include "daemon/base/queue.h"

constexpr int POOL_THREADS_MAX = 256;

struct pool {
    struct queue queue;
    uv_thread_t threads[POOL_THREADS_MAX];
    size_t thread_count;
    bool use_batch_scheduling;
};

/* If `use_batch_scheduling` is true, the threads run under SCHED_BATCH and do not preempt other
 * threads on wakeup. Call pool_stop even if this fails. */
[[nodiscard]] bool pool_start(struct pool *pool, size_t thread_count, bool use_batch_scheduling);

static inline void pool_submit(struct pool *pool, struct task *task)
{
    queue_push(&pool->queue, task);
}

/* Waits until every submitted task has run, and joins the threads. */
void pool_stop(struct pool *pool);

/* Starts a thread with a small stack, so that many threads fit under an address space limit. */
[[nodiscard]] bool thread_start(uv_thread_t *thread, void (*run)(void *argument), void *argument);

#endif
