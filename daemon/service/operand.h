/* operand.h: an array parameter, which is either inline values or the name of a stored array. */
#ifndef DAEMON_SERVICE_OPERAND_H
#define DAEMON_SERVICE_OPERAND_H

#include "daemon/service/call.h"

struct operand {
    struct array array;       /* For a named array, absent until operand_resolve. */
    struct slice name;        /* Absent for inline values. */
    struct digest sha256;     /* Computed on demand. */
    struct digest ids_sha256; /* Of the ids stored with a named array. Set by operand_resolve. */
};

static inline bool operand_is_present(const struct operand *operand)
{
    return operand->array.dtype || operand->name.bytes;
}

/* Loads a named array, through the cache, if the caller may use it. On the event loop, sets
 * `call->deferred` and returns false unless the array is small and already cached. */
[[nodiscard]] bool operand_resolve(struct call *call, struct operand *operand);

/* Computes `operand->sha256` if it is unknown. An absent operand has empty metadata. */
struct array_metadata operand_compute_metadata(const struct call *call, struct operand *operand);

/* Writes most of a large inline array before operand_store; see ledger/upload.h. Requires
 * operand_compute_metadata first. */
[[nodiscard]] bool operand_upload(struct call *call, const struct operand *operand);

/* The remaining functions require a transaction. */

/* Fails with not_found if a named array was dropped after operand_resolve, because storing it would
 * undo the drop. */
[[nodiscard]] bool operand_check_storable(struct call *call, const struct operand *operand);

void operand_store(struct call *call, const struct operand *operand);

/* Fails with not_found if the values under `digest` were dropped. */
[[nodiscard]] bool get_stored_size(struct call *call, const struct digest *digest, size_t *size);

/* Reads the bytes stored under `digest` into `zone`. Fails with not_found if they were dropped, and
 * with storage_failed if they are damaged. */
[[nodiscard]] bool load_stored_bytes(struct call *call, const struct digest *digest,
                                     msgpack_zone *zone, struct slice *bytes);

/* load_stored_bytes for an array. If `metadata` has no digest, the operand is absent. */
[[nodiscard]] bool operand_load(struct call *call, const struct array_metadata *metadata,
                                msgpack_zone *zone, struct operand *operand);

#endif
