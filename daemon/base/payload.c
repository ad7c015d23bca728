#include "daemon/base/payload.h"

#include <stdlib.h>

#include "daemon/base/pages.h"

/* Hashing fewer bytes does not justify waking a thread. */
constexpr size_t STEP_BYTES = 128 << 10;
/* After this many steps the task is requeued, so that other payloads make progress. */
constexpr int STEPS_PER_TIME_SLICE = 64;

/* The caller holds the lock. Returns whether received bytes remain to be hashed. */
static bool hash_received_bytes(struct payload *payload, size_t size_max)
{
    size_t count = payload->received_size - payload->hashed_size;

    count = count < size_max ? count : size_max;
    hasher_update(&payload->hasher, payload->bytes + payload->hashed_size, count);
    payload->hashed_size += count;
    return payload->hashed_size < payload->received_size;
}

/* A message's last payload is the last to finish hashing, so an earlier payload yields to it after
 * every step. Returns whether the task must be requeued. */
static bool hash_time_slice(struct payload *payload)
{
    bool has_more = true;

    for (int step = 0; has_more && step < (payload->next ? 1 : STEPS_PER_TIME_SLICE); step++) {
        bool is_needed = payload->reference_count > 1 && !payload->is_digest_requested;
        if (!is_needed || uv_mutex_trylock(&payload->lock) != 0)
            return false;
        has_more = hash_received_bytes(payload, STEP_BYTES);
        uv_mutex_unlock(&payload->lock);
    }
    return has_more;
}

static void run_hash_task(struct task *task)
{
    struct payload *payload = CONTAINER_OF(task, struct payload, task);

    if (hash_time_slice(payload)) {
        pool_submit(payload->pool, task);
        return;
    }
    /* Bytes received since the last step are hashed by the next task or by
     * payload_finish_digest. */
    payload->is_scheduled = false;
    payload_release(payload);
}

struct payload *payload_create(size_t size, struct pool *pool)
{
    struct payload *payload = malloc(sizeof *payload);

    if (!payload)
        return nullptr;
    *payload = (struct payload){
        .bytes = pages_allocate(size),
        .size = size,
        .pool = pool,
        .task.run = run_hash_task,
        .reference_count = 1,
    };
    if (!payload->bytes || uv_mutex_init(&payload->lock) != 0) {
        pages_free(payload->bytes, size);
        free(payload);
        return nullptr;
    }
    hasher_init(&payload->hasher);
    return payload;
}

void payload_advance(struct payload *payload, size_t count)
{
    size_t filled = atomic_fetch_add(&payload->received_size, count) + count;

    if (filled - payload->received_size_when_scheduled >= STEP_BYTES &&
        !atomic_exchange(&payload->is_scheduled, true)) {
        payload->received_size_when_scheduled = filled;
        payload->reference_count++;
        pool_submit(payload->pool, &payload->task);
    }
}

struct digest payload_finish_digest(struct payload *payload)
{
    payload->is_digest_requested = true;
    uv_mutex_lock(&payload->lock);
    hash_received_bytes(payload, SIZE_MAX);
    struct hasher copy = payload->hasher;
    uv_mutex_unlock(&payload->lock);
    return hasher_finish(&copy);
}

void payload_release(struct payload *payload)
{
    if (--payload->reference_count > 0)
        return;
    uv_mutex_destroy(&payload->lock);
    pages_free(payload->bytes, payload->size);
    free(payload);
}
