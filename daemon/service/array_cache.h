/* array_cache.h: an LRU cache of named arrays, so that a holdout set is read and hashed only once.
 * All functions are thread-safe. */
#ifndef DAEMON_SERVICE_ARRAY_CACHE_H
#define DAEMON_SERVICE_ARRAY_CACHE_H

#include <pthread.h>
#include <stdatomic.h>

#include "schema/array.h"
#include "schema/digest.h"

/* Reference-counted. The public members are immutable once it is in the cache. */
struct cached_array {
    struct array array;
    struct digest sha256, ids_sha256;
    bool is_shared;
    const struct token
        *authorized_token; /* Of the caller that loaded it, whose access is permanent. */

    /* The rest is private. */
    struct cached_array *next;
    atomic_int reference_count;
    int idle_seconds;
    char name[];
};

struct array_cache {
    pthread_mutex_t lock;
    struct cached_array *first; /* The most recently used. */
    size_t bytes_max;
    atomic_uint generation; /* Incremented by array_cache_clear. */
};

void array_cache_init(struct array_cache *cache, size_t bytes_max);

/* Returns an array with `size` uninitialized bytes and one reference, or nullptr if out of memory.
 */
[[nodiscard]] struct cached_array *cached_array_create(struct slice name, size_t size);

/* Releases one reference. The parameter is untyped so that this can be a zone finalizer. */
void cached_array_release(void *pointer);

/* Returns a new reference, or nullptr if `name` is not cached. */
[[nodiscard]] struct cached_array *array_cache_find(struct array_cache *cache, struct slice name);

/* Adds the cache's own reference. `generation` is the cache's generation from before `array` was
 * read. If the cache has been cleared since, the values may have been dropped, and are not added.
 */
void array_cache_add(struct array_cache *cache, struct cached_array *array, unsigned generation);

void array_cache_clear(struct array_cache *cache);

/* Must be called once per second. Evicts the arrays that have been unused for a minute. */
void array_cache_trim(struct array_cache *cache);

#endif
