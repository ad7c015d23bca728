/* records.h: the field tables and encoders that several methods share. */
#ifndef DAEMON_METHODS_RECORDS_H
#define DAEMON_METHODS_RECORDS_H

#include "daemon/base/encode.h"
#include "daemon/service/scoring.h"

extern const struct record artifact_record; /* Describes struct artifact. */
extern const struct record evidence_record; /* Describes struct entry. */
extern const struct record version_record;  /* Describes struct entry. */
extern const struct record import_record;   /* Describes struct import. */

/* The values of the evidence's `decision`, indexed by enum entry_kind. */
extern const struct enum_names decision_names;

/* Encodes the one artifact, or {artifacts} if the request had a list of metrics. */
void encode_scoring(msgpack_packer *packer, const struct scoring *scoring);

/* Encodes a struct reason_counts as a list of {status, reason, count}, without refusals. */
void encode_reason_counts(msgpack_packer *packer, const void *value);

/* Field types, for the last arguments of FIELD and ITEM. */
#define STATUS_ENUM ENUM, .enum_names = &status_names
#define REASON_ENUM ENUM, .enum_names = &reason_names
#define REASON_COUNTS CUSTOM, .encode = encode_reason_counts
#define RECORD_LIST(item_type, table) \
    LIST, .item = ITEM(item_type, RECORD, .record = RECORD_OF(table))
#define NAME_LIST LIST, .item = ITEM(struct slice, NAME), .count_max = BATCH_ITEMS_MAX

/* clang-format off */

/* The parameters in the member `struct pair pair` of `owner`, except for the weights. */
#define PAIR_FIELDS(owner)                                                  \
    FIELD(owner, pair.target, "target", OPERAND, .is_required = true),         \
    FIELD(owner, pair.prediction, "prediction", OPERAND, .is_required = true), \
    FIELD(owner, pair.target_ids, "target_ids", IDS),                       \
    FIELD(owner, pair.prediction_ids, "prediction_ids", IDS),               \
    FIELD(owner, pair.pair_by, "pair_by", ENUM, .enum_names = &pair_by_names)

/* The parameters in the member `struct scoring scoring` that every scoring method has. */
#define SCORING_FIELDS(owner)                                    \
    FIELD(owner, scoring.metric, "metric", CONTRACTS),           \
    FIELD(owner, scoring.common.id, "id", NAME),                 \
    FIELD(owner, scoring.common.evaluation, "evaluation", NAME), \
    FIELD(owner, scoring.common.labels, "labels", LABELS)

/* The results in the member `struct status_event event`. */
#define STATUS_EVENT_FIELDS(owner)                                            \
    FIELD(owner, event.seq, "seq", COUNT),                                    \
    FIELD(owner, event.created_at, "at", TIME),                               \
    FIELD(owner, event.created_by, "by", NAME),                               \
    FIELD(owner, event.kind, "event", ENUM, .enum_names = &entry_kind_names), \
    FIELD(owner, event.status, "status", STATUS_ENUM),                        \
    FIELD(owner, event.reason, "reason", REASON_ENUM),                        \
    FIELD(owner, event.note, "note", NOTE)

/* The results in the member `struct reason_counts counts`. */
#define RECLASSIFICATION_FIELDS(owner)                    \
    FIELD(owner, counts.changed_count, "changed", COUNT), \
    FIELD(owner, counts, "counts", REASON_COUNTS)

/* clang-format on */

#endif
