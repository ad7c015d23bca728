#include "daemon/methods/records.h"

#include "daemon/service/import.h"
#include "daemon/service/reclassify.h"
#include "schema/adapter.h"

static const char *const decision_strings[] = {
    [ENTRY_SCORE] = "accepted",
    [ENTRY_IMPORT] = "imported",
    [ENTRY_REFUSAL] = "rejected",
};

const struct enum_names decision_names = {decision_strings, COUNT_OF(decision_strings)};

static void encode_decision(msgpack_packer *packer, const void *value)
{
    enum entry_kind kind = *(const enum entry_kind *)value;

    pack_string(packer, decision_strings[kind < COUNT_OF(decision_strings) ? kind : ENTRY_SCORE]);
}

static void encode_ndim(msgpack_packer *packer, const void *value)
{
    const struct optional_shape *shape = value;

    if (shape->is_known)
        msgpack_pack_int(packer, shape->value.ndim);
    else
        msgpack_pack_nil(packer);
}

static void encode_normalization(msgpack_packer *packer, const void *value)
{
    const struct entry *entry = value;
    const struct {
        const char *name;
        unsigned adapters;
    } inputs[] = {
        {"target", entry->target_adapters},
        {"prediction", entry->prediction_adapters},
        {"weights", entry->weights_adapters},
        {nullptr, entry->normalization},
    };
    size_t count = 0;

    for (size_t i = 0; i < COUNT_OF(inputs); i++)
        count += (size_t)__builtin_popcount(inputs[i].adapters);
    msgpack_pack_array(packer, count);
    for (size_t i = 0; i < COUNT_OF(inputs); i++)
        for (int j = 0; j < ADAPTER_COUNT; j++) {
            if (!(inputs[i].adapters & 1U << j))
                continue;
            const char *const members[][2] = {{"adapter", adapter_descriptions[j].name},
                                              {"revision", adapter_descriptions[j].revision},
                                              {"input", inputs[i].name}};
            encode_string_map(packer, members, COUNT_OF(members));
        }
}

static void encode_observed_score(msgpack_packer *packer, const void *value)
{
    const struct entry *entry = value;

    if (entry->kind == ENTRY_SCORE)
        msgpack_pack_double(packer, entry->score.value);
    else
        msgpack_pack_nil(packer);
}

static void encode_trusted(msgpack_packer *packer, const void *value)
{
    const struct entry *entry = value;
    struct facts facts = make_import_facts(entry);

    pack_bool(packer, entry->kind == ENTRY_SCORE || rules_is_pair_trusted(&facts));
}

static const struct field retained_fields[] = {
    FIELD(struct entry, retained_target.shape, "target_shape", SHAPE),
    FIELD(struct entry, retained_target.dtype, "target_dtype", DTYPE),
    FIELD(struct entry, retained_target.sha256, "target_sha256", DIGEST),
    FIELD(struct entry, retained_prediction.shape, "prediction_shape", SHAPE),
    FIELD(struct entry, retained_prediction.dtype, "prediction_dtype", DTYPE),
    FIELD(struct entry, retained_prediction.sha256, "prediction_sha256", DIGEST),
    COMPUTED("trusted", CUSTOM, .encode = encode_trusted),
    FIELD(struct entry, pair_score, "score", REAL),
    FIELD(struct entry, pair_refusal, "refusal", REASON_ENUM),
    FIELD(struct entry, all_pairs, "all_pairs", REAL),
    FIELD(struct entry, batch_means, "batch_means", REAL, .omit_if_absent = true),
    FIELD(struct entry, batch_all_pairs, "batch_all_pairs", REAL, .omit_if_absent = true),
};

static const struct record retained_record = {FIELDS(retained_fields),
                                              GUARD(struct entry, retained_at_seq)};

static const struct field evidence_fields[] = {
    FIELD(struct entry, target.shape, "target_shape", SHAPE),
    FIELD(struct entry, target.shape, "target_ndim", CUSTOM, .encode = encode_ndim),
    FIELD(struct entry, target.dtype, "target_dtype", DTYPE),
    FIELD(struct entry, target.sha256, "target_sha256", DIGEST),
    FIELD(struct entry, prediction.shape, "prediction_shape", SHAPE),
    FIELD(struct entry, prediction.shape, "prediction_ndim", CUSTOM, .encode = encode_ndim),
    FIELD(struct entry, prediction.dtype, "prediction_dtype", DTYPE),
    FIELD(struct entry, prediction.sha256, "prediction_sha256", DIGEST),
    FIELD(struct entry, weights.shape, "weights_shape", SHAPE, .omit_if_absent = true),
    FIELD(struct entry, weights.dtype, "weights_dtype", DTYPE, .omit_if_absent = true),
    FIELD(struct entry, weights.sha256, "weights_sha256", DIGEST, .omit_if_absent = true),
    FIELD(struct entry, n, "n", INTEGER),
    COMPUTED("normalization", CUSTOM, .encode = encode_normalization),
    FIELD(struct entry, residual_shape, "residual_shape", SHAPE),
    FIELD(struct entry, residual_count, "residual_element_count", INTEGER),
    FIELD(struct entry, reference, "paired_reference", REAL),
    COMPUTED("observed_score", CUSTOM, .encode = encode_observed_score),
    FIELD(struct entry, kind, "decision", CUSTOM, .encode = encode_decision),
    FIELD(struct entry, ids_checked, "ids_checked", BOOL),
    FIELD(struct entry, ids_sha256, "ids_sha256", DIGEST),
    FIELD(struct entry, prediction_ids_sha256, "prediction_ids_sha256", DIGEST,
          .omit_if_absent = true),
    FIELD(struct entry, group_count, "group_count", INTEGER, .omit_if_absent = true),
    FIELD(struct entry, groups_sha256, "groups_sha256", DIGEST, .omit_if_absent = true),
    FIELD(struct entry, runtime, "runtime", NAME),
    FIELD(struct entry, batch_size, "batch_size", INTEGER, .omit_if_absent = true),
    FIELD(struct entry, is_version_unconfirmed, "version_confirmed", BOOL, .is_negated = true,
          .omit_if_absent = true),
    FIELD(struct entry, details, "parts", JSON, .omit_if_absent = true),
    COMPUTED("retained", RECORD, .record = &retained_record, .omit_if_absent = true),
};

const struct record evidence_record = {FIELDS(evidence_fields), GUARD(struct entry, kind)};

static const struct field version_fields[] = {
    FIELD(struct entry, name, "name", NAME),
    FIELD(struct entry, is_affected, "affected", BOOL),
    FIELD(struct entry, adapt, "accept", ADAPTERS),
    FIELD(struct entry, note, "note", NOTE),
    FIELD(struct entry, created_at, "created_at", TIME),
    FIELD(struct entry, created_by, "created_by", NAME),
};

const struct record version_record = {FIELDS(version_fields), GUARD(struct entry, kind)};

static const struct field replacement_fields[] = {
    FIELD(struct artifact_summary, id, "id", NAME),
    FIELD(struct artifact_summary, score, "score", REAL),
    FIELD(struct artifact_summary, status, "status", STATUS_ENUM),
};

static const struct record replacement_record = {FIELDS(replacement_fields),
                                                 GUARD(struct artifact_summary, id.size)};

static const struct field artifact_fields[] = {
    FIELD(struct artifact, entry.id, "id", NAME),
    FIELD(struct artifact, entry.seq, "seq", COUNT),
    FIELD(struct artifact, entry.kind, "kind", ENUM, .enum_names = &entry_kind_names),
    FIELD(struct artifact, entry.score, "score", REAL),
    FIELD(struct artifact, entry.outputs, "outputs", REALS, .omit_if_absent = true),
    FIELD(struct artifact, groups, "groups", PACKED, .omit_if_absent = true),
    FIELD(struct artifact, entry.metric, "metric", NAME),
    FIELD(struct artifact, entry.contract, "contract", NAME),
    FIELD(struct artifact, entry.status, "status", STATUS_ENUM),
    FIELD(struct artifact, entry.reason, "reason", REASON_ENUM),
    FIELD(struct artifact, entry.evaluation, "evaluation", NAME),
    FIELD(struct artifact, entry.labels, "labels", LABELS),
    FIELD(struct artifact, entry.metric_version, "metric_version", NAME, .omit_if_absent = true),
    FIELD(struct artifact, entry.recorded_at, "recorded_at", TIME, .omit_if_absent = true),
    FIELD(struct artifact, entry.created_at, "created_at", TIME),
    FIELD(struct artifact, entry.created_by, "created_by", NAME),
    FIELD(struct artifact, entry.supersedes, "supersedes", NAME),
    FIELD(struct artifact, superseded_by, "superseded_by", NAME),
    FIELD(struct artifact, previous_score, "previous_score", REAL, .omit_if_absent = true),
    FIELD(struct artifact, replacement, "replacement", RECORD, .record = &replacement_record,
          .omit_if_absent = true),
    FIELD(struct artifact, entry.explains, "explains", ENUM, .enum_names = &explains_names,
          .omit_if_absent = true),
    FIELD(struct artifact, entry.needs, "needs", ADAPTERS, .omit_if_absent = true),
    FIELD(struct artifact, entry.note, "note", NOTE, .omit_if_absent = true),
    FIELD(struct artifact, entry, "evidence", RECORD, .record = &evidence_record),
};

const struct record artifact_record = {FIELDS(artifact_fields)};

static const struct field import_fields[] = {
    FIELD(struct import, entry.id, "id", NAME, .is_required = true),
    FIELD(struct import, entry.score, "score", REAL, .is_required = true),
    FIELD(struct import, entry.metric, "metric", NAME),
    FIELD(struct import, entry.metric_version, "metric_version", NAME),
    FIELD(struct import, entry.is_version_unconfirmed, "version_confirmed", BOOL,
          .is_negated = true),
    FIELD(struct import, entry.evaluation, "evaluation", NAME),
    FIELD(struct import, entry.recorded_at, "recorded_at", TIME),
    FIELD(struct import, entry.labels, "labels", LABELS),
    FIELD(struct import, entry.target.shape, "target_shape", SHAPE),
    FIELD(struct import, entry.target.dtype, "target_dtype", DTYPE),
    FIELD(struct import, entry.target.sha256, "target_sha256", DIGEST),
    FIELD(struct import, entry.prediction.shape, "prediction_shape", SHAPE),
    FIELD(struct import, entry.prediction.dtype, "prediction_dtype", DTYPE),
    FIELD(struct import, entry.prediction.sha256, "prediction_sha256", DIGEST),
    FIELD(struct import, entry.n, "n", INTEGER),
    FIELD(struct import, entry.batch_size, "batch_size", INTEGER),
    FIELD(struct import, entry.residual_shape, "residual_shape", SHAPE),
    FIELD(struct import, entry.normalization, "normalization", ADAPTERS),
    FIELD(struct import, pair.target, "target", OPERAND),
    FIELD(struct import, pair.prediction, "prediction", OPERAND),
    FIELD(struct import, pair.weights, "weights", OPERAND),
    FIELD(struct import, pair.target_ids, "target_ids", IDS),
    FIELD(struct import, pair.prediction_ids, "prediction_ids", IDS),
    FIELD(struct import, pair.weights_ids, "weights_ids", IDS),
    FIELD(struct import, pair.pair_by, "pair_by", ENUM, .enum_names = &pair_by_names),
    FIELD(struct import, entry.target_from_text, "target_from_text", BOOL),
    FIELD(struct import, entry.prediction_from_text, "prediction_from_text", BOOL),
    FIELD(struct import, is_trusted, "trusted", BOOL),
};

const struct record import_record = {FIELDS(import_fields)};

static const struct field omission_fields[] = {
    FIELD(struct omission, metric, "metric", NAME),
    FIELD(struct omission, reason, "reason", NOTE),
};

/* The last field is encoded only for the metric `all`. */
static const struct field artifact_list_fields[] = {
    FIELD(struct scoring, artifacts, "artifacts", LIST,
          .item = ITEM(struct artifact, RECORD, .record = &artifact_record)),
    FIELD(struct scoring, metric.omissions, "omitted",
          RECORD_LIST(struct omission, omission_fields)),
};

void encode_scoring(msgpack_packer *packer, const struct scoring *scoring)
{
    struct record list_record = {FIELDS(artifact_list_fields)};

    list_record.count -= !scoring->metric.includes_all;
    if (scoring->metric.is_list)
        encode_record(packer, &list_record, scoring);
    else
        encode_record(packer, &artifact_record, scoring->artifacts.items);
}

void encode_reason_counts(msgpack_packer *packer, const void *value)
{
    const int64_t *counts = ((const struct reason_counts *)value)->by_reason;
    size_t row_count = 0;

    for (enum reason reason = 0; reason < REASON_COUNT; reason++)
        row_count += counts[reason] && reason_get_status(reason);
    msgpack_pack_array(packer, row_count);
    for (enum reason reason = 0; reason < REASON_COUNT; reason++) {
        if (!counts[reason] || !reason_get_status(reason))
            continue;
        msgpack_pack_map(packer, 3);
        pack_string(packer, "status");
        pack_string(packer, status_names.names[reason_get_status(reason)]);
        pack_string(packer, "reason");
        pack_string(packer, reason_names.names[reason]);
        pack_string(packer, "count");
        msgpack_pack_int64(packer, counts[reason]);
    }
}
