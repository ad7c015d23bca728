#include "daemon/base/queue.h"

#include <sched.h>
#include <stdlib.h>

void queue_init(struct queue *queue)
{
    *queue = (struct queue){.tail = &queue->head};
    if (uv_mutex_init(&queue->lock) != 0 || uv_cond_init(&queue->not_empty) != 0)
        abort();
}

void queue_destroy(struct queue *queue)
{
    uv_cond_destroy(&queue->not_empty);
    uv_mutex_destroy(&queue->lock);
}

void queue_push(struct queue *queue, struct task *task)
{
    task->next = nullptr;
    uv_mutex_lock(&queue->lock);
    *queue->tail = task;
    queue->tail = &task->next;
    atomic_store_explicit(&queue->has_tasks, true, memory_order_relaxed);
    uv_mutex_unlock(&queue->lock);
    uv_cond_signal(&queue->not_empty);
}

void queue_close(struct queue *queue)
{
    uv_mutex_lock(&queue->lock);
    queue->is_closed = true;
    uv_mutex_unlock(&queue->lock);
    uv_cond_broadcast(&queue->not_empty);
}

static struct task *dequeue(struct queue *queue, bool should_wait, bool takes_all)
{
    uv_mutex_lock(&queue->lock);
    while (should_wait && !queue->head && !queue->is_closed)
        uv_cond_wait(&queue->not_empty, &queue->lock);
    struct task *task = queue->head;
    queue->head = task && !takes_all ? task->next : nullptr;
    if (!queue->head) {
        queue->tail = &queue->head;
        atomic_store_explicit(&queue->has_tasks, false, memory_order_relaxed);
    }
    uv_mutex_unlock(&queue->lock);
    return task;
}

struct task *queue_wait_one(struct queue *queue)
{
    return dequeue(queue, true, false);
}

struct task *queue_wait_all(struct queue *queue)
{
    return dequeue(queue, true, true);
}

void queue_spin_wait(struct queue *queue, uint64_t timeout_ns)
{
    for (uint64_t deadline = uv_hrtime() + timeout_ns; !queue->has_tasks && uv_hrtime() < deadline;)
        sched_yield();
}

struct task *queue_take_all(struct queue *queue)
{
    return dequeue(queue, false, true);
}
