/* spool.h: accumulates bytes of unknown length in bounded memory.
 *
 * Above 16 MiB the bytes move to an unlinked file in $TMPDIR or /var/tmp, which spool_finish maps.
 * Initialize a spool with {}. It is used by one thread at a time. */
#ifndef CLIENT_FORMATS_SPOOL_H
#define CLIENT_FORMATS_SPOOL_H

#include <stdio.h>

#include "schema/error.h"
#include "schema/wire.h"

constexpr size_t SPOOL_BLOCK_BYTES = 64 * 1024; /* An efficient size for one write. */

struct spool {
    msgpack_sbuffer memory;
    FILE *file;
    size_t size;
    int error_number; /* The first errno. Later writes are ignored, and spool_finish reports it. */
};

void spool_write(struct spool *spool, const void *bytes, size_t size);

/* Transfers the bytes, aligned for any type, to `zone`. Resets the spool, also on failure. */
[[nodiscard]] bool spool_finish(struct spool *spool, msgpack_zone *zone, struct slice *bytes,
                                struct error *error);

/* Frees the bytes and resets the spool. */
void spool_discard(struct spool *spool);

/* Maps the first `size` bytes of a file read-only, until `zone` is cleared. */
[[nodiscard]] bool zone_map_file(msgpack_zone *zone, int descriptor, size_t size,
                                 struct slice *bytes, struct error *error);

#endif
