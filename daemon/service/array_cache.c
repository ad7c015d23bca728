#include "daemon/service/array_cache.h"

#include "daemon/base/pages.h"

constexpr size_t CACHED_ARRAYS_MAX = 256;
constexpr int IDLE_TIMEOUT_SECONDS = 60;

void array_cache_init(struct array_cache *cache, size_t bytes_max)
{
    *cache = (struct array_cache){.lock = PTHREAD_MUTEX_INITIALIZER, .bytes_max = bytes_max};
}

struct cached_array *cached_array_create(struct slice name, size_t size)
{
    struct cached_array *array = calloc(1, sizeof *array + name.size + 1);
    char *data = pages_allocate(size);

    if (!array || !data) {
        pages_free(data, size);
        free(array);
        return nullptr;
    }
    array->array = (struct array){.data = data, .size = size};
    array->reference_count = 1;
    memcpy(array->name, name.bytes, name.size);
    return array;
}

void cached_array_release(void *pointer)
{
    struct cached_array *array = pointer;

    if (--array->reference_count > 0)
        return;
    pages_free((void *)array->array.data, array->array.size);
    free(array);
}

/* Transfers the cache's reference to the caller. Returns nullptr if `name` is not cached. */
static struct cached_array *unlink_array(struct array_cache *cache, struct slice name)
{
    struct cached_array **link = &cache->first;

    while (*link && !slice_equals_string(name, (*link)->name))
        link = &(*link)->next;
    struct cached_array *array = *link;
    if (array)
        *link = array->next;
    return array;
}

/* Adds a reference for the cache. */
static void push_front(struct array_cache *cache, struct cached_array *array)
{
    array->idle_seconds = 0;
    array->reference_count++;
    array->next = cache->first;
    cache->first = array;
}

/* Evicts all but the most recently used arrays that fit within `count_max` and `bytes_max`. */
static void evict_arrays(struct array_cache *cache, size_t count_max)
{
    struct cached_array **link = &cache->first;
    size_t array_count = 0, total_bytes = 0;

    while (*link) {
        struct cached_array *array = *link;
        if (array_count < count_max && total_bytes + array->array.size <= cache->bytes_max &&
            array->idle_seconds < IDLE_TIMEOUT_SECONDS) {
            array_count++;
            total_bytes += array->array.size;
            link = &array->next;
        } else {
            *link = array->next;
            cached_array_release(array);
        }
    }
}

struct cached_array *array_cache_find(struct array_cache *cache, struct slice name)
{
    pthread_mutex_lock(&cache->lock);
    struct cached_array *array = unlink_array(cache, name);
    if (array)
        push_front(cache, array);
    pthread_mutex_unlock(&cache->lock);
    return array;
}

void array_cache_add(struct array_cache *cache, struct cached_array *array, unsigned generation)
{
    pthread_mutex_lock(&cache->lock);
    struct cached_array *duplicate = unlink_array(cache, slice_from_string(array->name));
    if (duplicate)
        cached_array_release(duplicate);
    if (generation == cache->generation)
        push_front(cache, array);
    evict_arrays(cache, CACHED_ARRAYS_MAX);
    pthread_mutex_unlock(&cache->lock);
}

void array_cache_clear(struct array_cache *cache)
{
    pthread_mutex_lock(&cache->lock);
    cache->generation++;
    evict_arrays(cache, 0);
    pthread_mutex_unlock(&cache->lock);
}

void array_cache_trim(struct array_cache *cache)
{
    pthread_mutex_lock(&cache->lock);
    for (struct cached_array *array = cache->first; array; array = array->next)
        array->idle_seconds++;
    evict_arrays(cache, CACHED_ARRAYS_MAX);
    pthread_mutex_unlock(&cache->lock);
}
