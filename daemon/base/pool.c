#include "daemon/base/pool.h"

#include <sched.h>

constexpr size_t THREAD_STACK_BYTES = 2 << 20;

bool thread_start(uv_thread_t *thread, void (*run)(void *argument), void *argument)
{
    uv_thread_options_t options = {UV_THREAD_HAS_STACK_SIZE, THREAD_STACK_BYTES};

    return uv_thread_create_ex(thread, &options, run, argument) == 0;
}

static void run_worker(void *argument)
{
    struct pool *pool = argument;

    if (pool->use_batch_scheduling)
        sched_setscheduler(0, SCHED_BATCH, &(struct sched_param){});
    for (struct task *task; (task = queue_wait_one(&pool->queue));)
        task->run(task);
}

bool pool_start(struct pool *pool, size_t thread_count, bool use_batch_scheduling)
{
    pool->use_batch_scheduling = use_batch_scheduling;
    queue_init(&pool->queue);
    for (pool->thread_count = 0; pool->thread_count < thread_count; pool->thread_count++)
        if (!thread_start(&pool->threads[pool->thread_count], run_worker, pool))
            return false;
    return true;
}

void pool_stop(struct pool *pool)
{
    queue_close(&pool->queue);
    for (size_t i = 0; i < pool->thread_count; i++)
        uv_thread_join(&pool->threads[i]);
    queue_destroy(&pool->queue);
}
