/* pages.h: an allocator for large arrays. Thread-safe.
 *
 * The page faults of a new large mapping cost more than scoring its contents, so freed mappings are
 * cached for the next allocation of the same size. */
#ifndef DAEMON_BASE_PAGES_H
#define DAEMON_BASE_PAGES_H

#include <stddef.h>

/* Returns uninitialized memory, or nullptr if out of memory. */
[[nodiscard]] void *pages_allocate(size_t size);

/* `size` must be the size passed to pages_allocate. */
void pages_free(void *pages, size_t size);

/* Unmaps the cached mappings that have not been reused since the previous call. */
void pages_trim(void);

#endif
