#include "daemon/ledger/entry.h"

#include "daemon/ledger/cell.h"

static const char *const kind_strings[ENTRY_KIND_COUNT] = {
    [ENTRY_SCORE] = "score",           [ENTRY_IMPORT] = "import",
    [ENTRY_REFUSAL] = "refusal",       [ENTRY_PART] = "part",
    [ENTRY_DECISION] = "decision",     [ENTRY_AMENDMENT] = "amendment",
    [ENTRY_RETRACTION] = "retraction", [ENTRY_VERSION] = "version",
    [ENTRY_ARRAY] = "array",           [ENTRY_UPLOAD] = "upload",
    [ENTRY_VALUES] = "values",         [ENTRY_DROP] = "drop",
    [ENTRY_RUNTIME] = "runtime",       [ENTRY_TOKEN] = "token",
    [ENTRY_SHARE] = "share",           [ENTRY_RELEASE] = "release",
    [ENTRY_RULES] = "rules",
};

static const char *const trust_strings[TRUST_COUNT] = {
    [TRUST_GRANTED] = "given",
    [TRUST_REVOKED] = "withdrawn",
};

static const char *const explains_strings[EXPLAINS_COUNT] = {
    [EXPLAINS_PAIRED] = "paired",           [EXPLAINS_ALL_PAIRS] = "all_pairs",
    [EXPLAINS_BATCH_MEANS] = "batch_means", [EXPLAINS_BATCH_ALL_PAIRS] = "batch_all_pairs",
    [EXPLAINS_NEITHER] = "neither",
};

const struct enum_names entry_kind_names = {kind_strings, ENTRY_KIND_COUNT};
const struct enum_names explains_names = {explains_strings, EXPLAINS_COUNT};
static const struct enum_names trust_names = {trust_strings, TRUST_COUNT};

static const struct field columns[] = {
    FIELD(struct entry, seq, "seq", COUNT, .is_derived = true),
    FIELD(struct entry, hash, "hash", DIGEST, .is_derived = true),
    FIELD(struct entry, kind, "kind", ENUM, .enum_names = &entry_kind_names),
    FIELD(struct entry, created_at, "created_at", TIME, .is_derived = true),
    FIELD(struct entry, created_by, "created_by", NAME, .is_derived = true),
    FIELD(struct entry, id, "id", NAME),
    FIELD(struct entry, name, "name", NAME),
    FIELD(struct entry, subject_seq, "subject", COUNT, .is_derived = true),
    FIELD(struct entry, amendment_seq, "facts", COUNT, .is_derived = true),
    FIELD(struct entry, status, "status", ENUM, .enum_names = &status_names, .is_derived = true),
    FIELD(struct entry, reason, "reason", ENUM, .enum_names = &reason_names, .is_derived = true),
    FIELD(struct entry, metric, "metric", NAME),
    FIELD(struct entry, contract, "contract", NAME),
    FIELD(struct entry, score, "score", REAL),
    FIELD(struct entry, reference, "reference", REAL, .is_derived = true),
    FIELD(struct entry, n, "n", INTEGER),
    FIELD(struct entry, runtime, "runtime", NAME, .is_derived = true),
    FIELD(struct entry, target.shape, "target_shape", SHAPE),
    FIELD(struct entry, target.dtype, "target_dtype", DTYPE),
    FIELD(struct entry, target.sha256, "target_sha256", DIGEST),
    FIELD(struct entry, prediction.shape, "prediction_shape", SHAPE),
    FIELD(struct entry, prediction.dtype, "prediction_dtype", DTYPE),
    FIELD(struct entry, prediction.sha256, "prediction_sha256", DIGEST),
    FIELD(struct entry, residual_shape, "residual_shape", SHAPE),
    FIELD(struct entry, residual_count, "residual_count", INTEGER),
    FIELD(struct entry, evaluation, "evaluation", NAME),
    FIELD(struct entry, labels, "labels", LABELS),
    FIELD(struct entry, adapt, "adapt", ADAPTERS),
    FIELD(struct entry, target_adapters, "target_adapters", ADAPTERS),
    FIELD(struct entry, prediction_adapters, "prediction_adapters", ADAPTERS),
    FIELD(struct entry, weights_adapters, "weights_adapters", ADAPTERS),
    FIELD(struct entry, weights.shape, "weights_shape", SHAPE),
    FIELD(struct entry, weights.dtype, "weights_dtype", DTYPE),
    FIELD(struct entry, weights.sha256, "weights_sha256", DIGEST),
    FIELD(struct entry, ids_sha256, "ids_sha256", DIGEST),
    FIELD(struct entry, prediction_ids_sha256, "prediction_ids_sha256", DIGEST),
    FIELD(struct entry, ids_checked, "ids_checked", BOOL),
    FIELD(struct entry, outputs, "outputs", REALS),
    FIELD(struct entry, supersedes, "supersedes", NAME),
    FIELD(struct entry, note, "note", NOTE, .is_derived = true),
    FIELD(struct entry, needs, "needs", ADAPTERS, .is_derived = true),
    FIELD(struct entry, rules, "rules", NAME, .is_derived = true),
    FIELD(struct entry, metric_version, "metric_version", NAME),
    FIELD(struct entry, recorded_at, "recorded_at", TIME),
    FIELD(struct entry, normalization, "normalization", ADAPTERS),
    FIELD(struct entry, retained_target.shape, "kept_target_shape", SHAPE),
    FIELD(struct entry, retained_target.dtype, "kept_target_dtype", DTYPE),
    FIELD(struct entry, retained_target.sha256, "kept_target_sha256", DIGEST),
    FIELD(struct entry, retained_prediction.shape, "kept_prediction_shape", SHAPE),
    FIELD(struct entry, retained_prediction.dtype, "kept_prediction_dtype", DTYPE),
    FIELD(struct entry, retained_prediction.sha256, "kept_prediction_sha256", DIGEST),
    FIELD(struct entry, retained_at_seq, "kept_at", COUNT, .is_derived = true),
    FIELD(struct entry, target_from_text, "target_from_text", BOOL),
    FIELD(struct entry, prediction_from_text, "prediction_from_text", BOOL),
    FIELD(struct entry, trust, "trust", ENUM, .enum_names = &trust_names),
    FIELD(struct entry, pair_score, "pair_score", REAL, .is_derived = true),
    FIELD(struct entry, pair_refusal, "pair_refusal", ENUM, .enum_names = &reason_names,
          .is_derived = true),
    FIELD(struct entry, all_pairs, "all_pairs", REAL, .is_derived = true),
    FIELD(struct entry, source_seq, "source", COUNT, .is_derived = true),
    FIELD(struct entry, explains, "explains", ENUM, .enum_names = &explains_names),
    FIELD(struct entry, fingerprint, "fingerprint", DIGEST),
    FIELD(struct entry, part_digests, "part_digests", BYTES, .is_derived = true),
    FIELD(struct entry, details, "details", JSON, .is_derived = true),
    FIELD(struct entry, is_affected, "affected", BOOL),
    FIELD(struct entry, is_version_unconfirmed, "version_unconfirmed", BOOL),
    FIELD(struct entry, batch_size, "batch_size", INTEGER),
    FIELD(struct entry, batch_means, "batch_means", REAL, .is_derived = true),
    FIELD(struct entry, batch_all_pairs, "batch_all_pairs", REAL, .is_derived = true),
    FIELD(struct entry, clock_at, "clock_at", INTEGER, .is_derived = true),
    FIELD(struct entry, expires_at, "expires_at", TIME),
    FIELD(struct entry, groups_sha256, "groups_sha256", DIGEST),
    FIELD(struct entry, group_count, "group_count", INTEGER),
    FIELD(struct entry, group_scores_sha256, "group_scores_sha256", DIGEST, .is_derived = true),
    FIELD(struct entry, pair_scale, "pair_scale", REAL, .is_derived = true),
};

static_assert(COUNT_OF(columns) == COLUMN_COUNT, "COLUMN_COUNT must match the table");

const struct record entry_record = {.fields = columns, .count = COLUMN_COUNT};

bool entry_is_same_request(const struct entry *a, const struct entry *b)
{
    for (const struct field *column = columns; column < columns + COLUMN_COUNT; column++) {
        struct short_string a_buffer, b_buffer;
        if (!column->is_derived && !cell_equals(cell_from_field(column, a, &a_buffer),
                                                cell_from_field(column, b, &b_buffer)))
            return false;
    }
    return true;
}

bool entry_has_same_pair(const struct entry *a, const struct entry *b)
{
    return array_metadata_has_same_values(&a->retained_target, &b->retained_target) &&
           array_metadata_has_same_values(&a->retained_prediction, &b->retained_prediction) &&
           array_metadata_has_same_values(&a->weights, &b->weights) &&
           digest_equals(&a->ids_sha256, &b->ids_sha256) &&
           digest_equals(&a->prediction_ids_sha256, &b->prediction_ids_sha256);
}

bool entry_copy_to_zone(struct entry *entry, msgpack_zone *zone)
{
    for (const struct field *column = columns; column < columns + COLUMN_COUNT; column++) {
        struct slice *slice = field_get_address(column, entry);
        if (!field_is_slice(column) || !slice->bytes)
            continue;
        *slice = zone_copy_slice(zone, *slice);
        if (!slice->bytes)
            return false;
    }
    return true;
}

void entry_get_retained_digests(const struct entry *entry,
                                struct digest digests[RETAINED_DIGEST_COUNT])
{
    const struct digest unknown = {};
    bool is_retained = entry_retains_values(entry);

    digests[0] = entry->retained_target.sha256;
    digests[1] = entry->retained_prediction.sha256;
    digests[2] = is_retained ? entry->weights.sha256 : unknown;
    digests[3] = is_retained ? entry->ids_sha256 : unknown;
    digests[4] = is_retained ? entry->prediction_ids_sha256 : unknown;
}
