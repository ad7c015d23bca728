/* queue.h: an intrusive, thread-safe FIFO queue of tasks. */
#ifndef DAEMON_BASE_QUEUE_H
#define DAEMON_BASE_QUEUE_H

#include <stdatomic.h>
#include <stddef.h>
#include <uv.h>

#define CONTAINER_OF(pointer, type, member) ((type *)((char *)(pointer) - offsetof(type, member)))

/* Embedded in the object that it operates on. A task is in at most one queue at a time. */
struct task {
    struct task *next;
    void (*run)(struct task *task);
};

struct queue {
    uv_mutex_t lock;
    uv_cond_t not_empty;
    struct task *head, **tail;
    atomic_bool has_tasks; /* Readable without the lock. */
    bool is_closed;
};

void queue_init(struct queue *queue);
void queue_destroy(struct queue *queue);
void queue_push(struct queue *queue, struct task *task);

/* Wakes all waiters and makes later waits non-blocking. Tasks can still be pushed and removed. */
void queue_close(struct queue *queue);

/* Both block until a task is available, and return nullptr once the queue is closed and empty.
 * queue_wait_all returns every queued task, linked by `next`. */
struct task *queue_wait_one(struct queue *queue);
struct task *queue_wait_all(struct queue *queue);

/* Busy-waits, calling sched_yield, until a task is queued or `timeout_ns` has elapsed. Waking an
 * idle core can cost as much as an fsync, especially in a virtual machine. */
void queue_spin_wait(struct queue *queue, uint64_t timeout_ns);

/* Removes and returns every queued task, linked by `next`, without blocking. */
struct task *queue_take_all(struct queue *queue);

#endif
