/* pair.h: a target and its prediction, with any weights and ids. Each function applies its
 * counterpart in operand.h to all of them. */
#ifndef DAEMON_SERVICE_PAIR_H
#define DAEMON_SERVICE_PAIR_H

#include "daemon/metric/metric.h"
#include "daemon/service/operand.h"

/* The `pair_by` parameter. */
enum pair_by : unsigned {
    PAIR_BY_DEFAULT, /* PAIR_BY_IDS if the request has target or prediction ids, else by index. */
    PAIR_BY_IDS,     /* The caller has named the ids. */
    PAIR_BY_INDEX,   /* The ids were inferred, so they are used only if both sides' differ. */
    PAIR_BY_POSITION,
    PAIR_BY_COUNT
};

extern const struct enum_names pair_by_names;

struct pair {
    struct operand target, prediction, weights;
    struct ids target_ids, prediction_ids;
    struct ids weights_ids; /* They are checked, and not recorded. */
    enum pair_by pair_by;
    bool is_align_requested;

    bool has_stored_ids; /* Set by pair_resolve if it loads the ids of a named array. */
    struct slice packed_target_ids, packed_prediction_ids; /* Set by pair_compute_metadata. */
};

/* Selects the members of struct entry that describe a pair. */
enum pair_kind {
    PAIR_RECEIVED, /* `target` and `prediction`. */
    PAIR_RETAINED, /* `retained_target` and `retained_prediction`. */
};

/* Also loads the ids of named arrays, and applies `pair_by`. Fails with id_mismatch if the weights'
 * ids are not the target's, or if inferred ids are a row counter on one side only. */
[[nodiscard]] bool pair_resolve(struct call *call, struct pair *pair);

struct metric_input pair_make_metric_input(const struct pair *pair, unsigned allowed_adapters);

/* Stores the shapes, dtypes and digests in `entry`. */
[[nodiscard]] bool pair_compute_metadata(struct call *call, struct pair *pair, enum pair_kind kind,
                                         struct entry *entry);

/* `entry` must hold the pair's metadata. */
[[nodiscard]] bool pair_upload(struct call *call, const struct pair *pair,
                               const struct entry *entry);

/* Encodes `ids` as MessagePack in the call's zone, and hashes the result. If `ids` is absent, the
 * digest is unknown. */
[[nodiscard]] bool pack_and_hash_ids(struct call *call, const struct ids *ids, struct slice *packed,
                                     struct digest *digest);

/* The remaining functions require a transaction. */

[[nodiscard]] bool pair_check_storable(struct call *call, const struct pair *pair);

/* `entry` must hold the pair's metadata. */
void pair_store(struct call *call, const struct pair *pair, const struct entry *entry);

/* Reads the pair that `entry` retains into `zone`. */
[[nodiscard]] bool pair_load(struct call *call, const struct entry *entry, msgpack_zone *zone,
                             struct pair *pair);

/* Whether any array that `entry` retains was dropped after it was retained. */
bool pair_was_dropped(struct transaction *transaction, const struct entry *entry);

#endif
