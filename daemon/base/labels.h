/* labels.h: an artifact's labels as the ledger stores them: a compact JSON object of strings with
 * sorted keys, so that equal labels have equal bytes. An empty set is an absent slice. */
#ifndef DAEMON_BASE_LABELS_H
#define DAEMON_BASE_LABELS_H

#include "schema/wire.h"

struct label {
    struct slice key, value;
};

/* Sorts `labels`, whose keys are distinct, and serializes them into `zone`. Fails if out of
 * memory. */
[[nodiscard]] bool labels_serialize(struct label *labels, size_t count, msgpack_zone *zone,
                                    struct slice *stored);

/* Serializes the union of two stored sets, in which `updates` takes precedence. Fails if out of
 * memory. */
[[nodiscard]] bool labels_merge(struct slice base, struct slice updates, msgpack_zone *zone,
                                struct slice *merged);

size_t labels_count(struct slice stored);

/* Removes the next `"key":"value"` from the front of *stored and returns it, still escaped, in
 * *member. Returns false after the last. */
[[nodiscard]] bool labels_take_next(struct slice *stored, struct slice *member);

/* Writes stored labels as a MessagePack map. */
void labels_encode(msgpack_packer *packer, struct slice stored);

#endif
