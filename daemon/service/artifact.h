/* artifact.h: looks up artifacts, their current status and their lineage.
 *
 * An entry is "resolved" after ledger_resolve_artifact. Every lookup requires a transaction. */
#ifndef DAEMON_SERVICE_ARTIFACT_H
#define DAEMON_SERVICE_ARTIFACT_H

#include "daemon/service/call.h"

/* The advice for an artifact that has a valid replacement. */
constexpr char SUPERSEDED_ADVICE[] = "The score is superseded; publish its replacement instead.";

struct artifact_summary {
    struct slice id;
    struct optional_real score;
    enum status status;
    enum reason reason;
    struct optional_integer created_at;
};

struct artifact {
    struct entry entry;                  /* Resolved. */
    struct slice superseded_by;          /* The id of its direct successor. */
    struct artifact_summary replacement; /* Its latest successor, if that has its metric. */
    struct optional_real previous_score; /* The score of the artifact that it supersedes. */
    struct slice groups; /* As MessagePack. Only `score` and `artifact.get` set it. */
};

/* An entry that set an artifact's status. */
struct status_event {
    int64_t seq;
    struct optional_integer created_at;
    struct slice created_by, note;
    enum entry_kind kind;
    enum status status;
    enum reason reason;
};

/* Whether the caller created `entry` or is an admin. */
static inline bool artifact_is_owned(const struct call *call, const struct entry *entry)
{
    return call->caller->role == ROLE_ADMIN || slice_equals(entry->created_by, call->caller->name);
}

/* Returns the entry's note, or an absent one if the caller may not read it. A refusal's message
 * describes inputs that may be private, and in format 1 it quotes them. */
struct slice artifact_get_visible_note(const struct call *call, const struct entry *entry);

/* These copy their strings from `entry` into the call's zone. */
[[nodiscard]] bool artifact_summary_init(struct call *call, const struct entry *entry,
                                         struct artifact_summary *summary);
[[nodiscard]] bool status_event_init(struct call *call, const struct entry *entry,
                                     struct status_event *event);

/* Finds and resolves the entry with `id`, of any kind. Fails with not_found. */
[[nodiscard]] bool artifact_find(struct call *call, struct slice id, msgpack_zone *zone,
                                 struct entry *entry);

/* artifact_find in the call's zone. Also fails, with conflict, for a refusal or a part. */
[[nodiscard]] bool artifact_find_scored(struct call *call, struct slice id, struct entry *entry);

/* Replaces `entry` with its resolved direct successor. Returns false if it has none. */
[[nodiscard]] bool artifact_find_successor(struct transaction *transaction, msgpack_zone *zone,
                                           struct entry *entry);

/* Returns the resolved latest successor of `entry`, or `*entry` if it is not superseded. */
struct entry artifact_find_latest(struct transaction *transaction, const struct entry *entry,
                                  msgpack_zone *zone);

/* Whether `successor`, which is `entry` or supersedes it, is a replacement for its score. A format
 * 1 ledger may have a successor of another metric, which is not. Both must be resolved. */
bool artifact_is_replacement(const struct entry *successor, const struct entry *entry);

/* Sets the other members from `artifact->entry`. Resets the transaction's scratch zone. */
[[nodiscard]] bool artifact_load_lineage(struct call *call, struct artifact *artifact);

/* Fails with conflict because a different request has used `id`. Always returns false. */
bool artifact_fail_id_conflict(struct call *call, struct slice id);

/* Appends to `message` the ids "ID:METRIC" that a request for several metrics recorded under `id`,
 * and returns whether there are any. Resets the scratch zone. */
[[nodiscard]] bool artifact_append_metric_ids(struct transaction *transaction, struct slice id,
                                              struct error *message);

#endif
