/* entry.h: one row of the ledger, of any kind. Its slices are borrowed. */
#ifndef DAEMON_LEDGER_ENTRY_H
#define DAEMON_LEDGER_ENTRY_H

#include "daemon/base/reason.h"

enum entry_kind : unsigned {
    ENTRY_NONE,

    /* These have an `id`. */
    ENTRY_SCORE,
    ENTRY_IMPORT,
    ENTRY_REFUSAL,
    ENTRY_PART,

    /* These set the status of `subject_seq`. An amendment also stores all facts, as corrected. */
    ENTRY_DECISION,
    ENTRY_AMENDMENT,
    ENTRY_RETRACTION,

    /* These have a `name`, and the latest entry with a given name is in effect. */
    ENTRY_VERSION,
    ENTRY_SHARE,   /* The array `name` is shared. */
    ENTRY_RELEASE, /* The artifact whose id is `name` does not need its retained values. */
    ENTRY_ARRAY,   /* Its metadata is in `target`. */
    ENTRY_UPLOAD,  /* Values are being written. `name` is their digest. */
    ENTRY_VALUES,  /* The values were stored; `n` is their size in bytes. */
    ENTRY_DROP,    /* The values were erased. */
    ENTRY_RUNTIME,
    ENTRY_TOKEN, /* `note` is the role. Without `fingerprint`, it revokes the token. */
    ENTRY_RULES, /* `name` is the revision of the recovery rules that is in force from here on. */
    ENTRY_KIND_COUNT
};

/* Whether an import's retained pair is trusted: by its logged digests, or as the user declared. */
enum trust : unsigned {
    TRUST_BY_DIGESTS,
    TRUST_GRANTED,
    TRUST_REVOKED,
    TRUST_COUNT
};

struct entry {
    /* ledger_append sets these three, and `status`. */
    int64_t seq;
    struct optional_integer created_at;
    struct optional_integer clock_at; /* The clock's time, if that was earlier than `created_at`. */
    struct digest hash;

    bool is_affected;            /* ENTRY_VERSION only. */
    bool is_version_unconfirmed; /* Imports only. */
    bool ids_checked;
    bool target_from_text, prediction_from_text;
    enum entry_kind kind;
    enum status status;
    enum reason reason;
    struct slice created_by, id, name, note, details;

    int64_t subject_seq;   /* The seq of the artifact whose status this entry sets. */
    int64_t amendment_seq; /* The seq of the amendment in effect, or 0. */
    int64_t decision_seq;  /* Not a column: the entry that set the resolved status, or 0. */
    struct slice rules;

    struct slice metric, contract, evaluation, labels, supersedes, runtime, outputs;
    struct optional_real score, reference;
    int64_t source_seq;     /* With `supersedes`: the seq of the first artifact in the lineage. */
    enum explains explains; /* Set if and only if this is a recomputation. */

    unsigned adapt; /* The adapters that a request allowed, or that a version accepts. */
    unsigned target_adapters, prediction_adapters, weights_adapters, needs;

    /* As received or, for an import, as logged. Weights and ids are always as received. */
    struct array_metadata target, prediction, weights;
    struct optional_integer n, residual_count;
    struct optional_shape residual_shape;
    struct slice part_digests;
    struct digest ids_sha256, prediction_ids_sha256, fingerprint;

    struct digest groups_sha256;       /* Of the rows' group ids. */
    struct digest group_scores_sha256; /* Of the stored values; see service/group_scores.h. */
    struct optional_integer group_count;

    /* Imports only. */
    unsigned normalization;
    enum trust trust;
    enum reason pair_refusal;
    struct optional_real pair_score, all_pairs, batch_means, batch_all_pairs;
    struct optional_real pair_scale; /* For a signed metric, the pair's mean absolute error. */
    struct slice metric_version;
    struct optional_integer recorded_at, batch_size;

    struct optional_integer expires_at; /* ENTRY_TOKEN only: the last time at which it is valid. */

    /* The retained pair. Any weights and ids are retained with it. */
    struct array_metadata retained_target, retained_prediction;
    int64_t retained_at_seq; /* An ENTRY_DROP after this seq has erased the retained values. */
};

/* The columns of `entries`, in table order. */
extern const struct record entry_record;

extern const struct enum_names entry_kind_names, explains_names;

/* Whether `a` and `b` differ only in derived columns, so that one is a retry of the other. */
bool entry_is_same_request(const struct entry *a, const struct entry *b);

/* Whether two states of an import retain the same values, weights and ids. */
bool entry_has_same_pair(const struct entry *a, const struct entry *b);

/* Replaces the entry's slices with copies in `zone`. Fails if out of memory. */
[[nodiscard]] bool entry_copy_to_zone(struct entry *entry, msgpack_zone *zone);

constexpr size_t RETAINED_DIGEST_COUNT = 5;

static inline bool entry_retains_values(const struct entry *entry)
{
    return entry->retained_target.sha256.is_known || entry->retained_prediction.sha256.is_known;
}

/* Stores the digests of the retained target, prediction, weights, target ids and prediction ids.
 * The digest of an array that is not retained is unknown. */
void entry_get_retained_digests(const struct entry *entry,
                                struct digest digests[RETAINED_DIGEST_COUNT]);

/* The seq of the first artifact in the lineage of `entry`. */
static inline int64_t entry_get_source_seq(const struct entry *entry)
{
    return entry->source_seq ? entry->source_seq : entry->seq;
}

/* When the score was computed: `recorded_at` if known, otherwise `created_at`. */
static inline int64_t entry_get_score_time(const struct entry *entry)
{
    return entry->recorded_at.is_known ? entry->recorded_at.value : entry->created_at.value;
}

#endif
