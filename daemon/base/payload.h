/* payload.h: a large bin of a message, allocated separately and hashed while it is received.
 *
 * SHA-256 costs twenty times as much as the scoring kernel and cannot be parallelized, so hashing
 * starts early and a request's arrays are hashed concurrently. One thread fills a payload; once it
 * is full, any thread may call payload_finish_digest. */
#ifndef DAEMON_BASE_PAYLOAD_H
#define DAEMON_BASE_PAYLOAD_H

#include <stdatomic.h>

#include "daemon/base/pool.h"
#include "schema/digest.h"

struct payload {
    struct payload *_Atomic next; /* The next payload of the same message. */
    size_t
        placeholder_offset; /* The offset of the one-byte placeholder bin in the message buffer. */
    char *bytes;
    size_t size;
    atomic_size_t received_size; /* Bytes received. */

    /* Private. */
    struct pool *pool;
    struct task task;
    atomic_bool is_scheduled;
    atomic_bool is_digest_requested; /* Stops the pool from hashing this payload. */
    atomic_int reference_count;
    size_t received_size_when_scheduled;
    uv_mutex_t lock; /* Guards `hasher` and `hashed_size`. */
    struct hasher hasher;
    size_t hashed_size;
};

/* Returns nullptr if out of memory. Hashing runs on `pool`. The caller owns one reference. */
[[nodiscard]] struct payload *payload_create(size_t size, struct pool *pool);

/* Records that `count` bytes were written at offset `received_size`, and schedules their hashing.
 */
void payload_advance(struct payload *payload, size_t count);

/* Hashes the remaining bytes on the calling thread, which frees the pool for other payloads. */
struct digest payload_finish_digest(struct payload *payload);

/* Drops a reference, and frees the payload with the last one. */
void payload_release(struct payload *payload);

#endif
