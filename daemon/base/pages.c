#include "daemon/base/pages.h"

#include <pthread.h>
#include <stdlib.h>
#include <sys/mman.h>

constexpr size_t HUGE_PAGE_BYTES = 2 << 20; /* Smaller allocations use malloc. */
constexpr size_t CACHED_MAPPINGS_MAX = 8;

struct mapping_list {
    struct mapping {
        void *pages;
        size_t size;
        bool is_stale; /* It was already in the cache at the last pages_trim. */
    } items[CACHED_MAPPINGS_MAX];
    size_t count;
};

static pthread_mutex_t cache_lock = PTHREAD_MUTEX_INITIALIZER;
static struct mapping_list cache;

static size_t round_up_to_huge_page(size_t size)
{
    return (size + HUGE_PAGE_BYTES - 1) / HUGE_PAGE_BYTES * HUGE_PAGE_BYTES;
}

/* The caller holds cache_lock. */
static struct mapping remove_from_cache(size_t index)
{
    struct mapping removed = cache.items[index];

    cache.items[index] = cache.items[--cache.count];
    return removed;
}

static void unmap_all(const struct mapping_list *list)
{
    for (size_t i = 0; i < list->count; i++)
        munmap(list->items[i].pages, list->items[i].size);
}

/* A miss evicts every cached mapping, so that the cache never increases peak memory use. */
static void *reuse_cached_mapping(size_t size)
{
    struct mapping_list evicted = {};
    void *pages = nullptr;

    pthread_mutex_lock(&cache_lock);
    for (size_t i = cache.count; !pages && i-- > 0;)
        if (cache.items[i].size == size)
            pages = remove_from_cache(i).pages;
    if (!pages) {
        evicted = cache;
        cache.count = 0;
    }
    pthread_mutex_unlock(&cache_lock);
    unmap_all(&evicted);
    return pages;
}

void *pages_allocate(size_t size)
{
    if (size < HUGE_PAGE_BYTES)
        return malloc(size ? size : 1);
    size = round_up_to_huge_page(size);
    void *pages = reuse_cached_mapping(size);
    if (pages)
        return pages;
    pages = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (pages == MAP_FAILED)
        return nullptr;
    madvise(pages, size, MADV_HUGEPAGE);
    return pages;
}

void pages_free(void *pages, size_t size)
{
    if (!pages || size < HUGE_PAGE_BYTES) {
        free(pages);
        return;
    }
    size = round_up_to_huge_page(size);
    pthread_mutex_lock(&cache_lock);
    bool has_capacity = cache.count < CACHED_MAPPINGS_MAX;
    if (has_capacity)
        cache.items[cache.count++] = (struct mapping){.pages = pages, .size = size};
    pthread_mutex_unlock(&cache_lock);
    if (!has_capacity)
        munmap(pages, size);
}

void pages_trim(void)
{
    struct mapping_list evicted = {};

    pthread_mutex_lock(&cache_lock);
    for (size_t i = cache.count; i-- > 0;) {
        if (cache.items[i].is_stale)
            evicted.items[evicted.count++] = remove_from_cache(i);
        else
            cache.items[i].is_stale = true;
    }
    pthread_mutex_unlock(&cache_lock);
    unmap_all(&evicted);
}
