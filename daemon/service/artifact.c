#include "daemon/service/artifact.h"

#include <stdio.h>

#include "daemon/metric/metric.h"

struct slice artifact_get_visible_note(const struct call *call, const struct entry *entry)
{
    bool is_visible = entry->kind != ENTRY_REFUSAL || artifact_is_owned(call, entry);

    return is_visible ? entry->note : (struct slice){};
}

bool artifact_summary_init(struct call *call, const struct entry *entry,
                           struct artifact_summary *summary)
{
    *summary = (struct artifact_summary){
        .id = entry->id,
        .score = entry->score,
        .status = entry->status,
        .reason = entry->reason,
        .created_at = entry->created_at,
    };
    return call_copy_string(call, &summary->id);
}

bool status_event_init(struct call *call, const struct entry *entry, struct status_event *event)
{
    *event = (struct status_event){
        .seq = entry->seq,
        .created_at = entry->created_at,
        .created_by = entry->created_by,
        .note = artifact_get_visible_note(call, entry),
        .kind = entry->kind,
        .status = entry->status,
        .reason = entry->reason,
    };
    return call_copy_string(call, &event->created_by) && call_copy_string(call, &event->note);
}

bool artifact_append_metric_ids(struct transaction *transaction, struct slice id,
                                struct error *message)
{
    char last_id[2 * NAME_BYTES_MAX];
    size_t prefix_size = id.size + 1, count = 0;
    struct entry entry;

    snprintf(last_id, sizeof last_id, "%.*s:", (int)id.size, id.bytes);
    for (size_t i = 0; i < CONTRACTS_PER_REQUEST_MAX; i++) {
        if (!ledger_find_next_by_id(transaction, slice_from_string(last_id),
                                    ledger_reset_scratch_zone(transaction), &entry) ||
            entry.id.size < prefix_size || strncmp(entry.id.bytes, last_id, prefix_size) != 0)
            break;
        snprintf(last_id, sizeof last_id, "%.*s", (int)entry.id.size, entry.id.bytes);
        struct slice suffix = {entry.id.bytes + prefix_size, entry.id.size - prefix_size};
        if (slice_equals(suffix, entry.metric))
            error_append(message, "%s \"%s\"", count++ ? "," : "", last_id);
    }
    return count > 0;
}

bool artifact_find(struct call *call, struct slice id, msgpack_zone *zone, struct entry *entry)
{
    struct error *error = &call->failure.error;

    if (ledger_find_by_id(call->transaction, id, zone, entry)) {
        ledger_resolve_artifact(call->transaction, zone, entry);
        return true;
    }
    error_set(error, ERROR_NOT_FOUND,
              "no artifact has the id \"%.*s\"; each metric has its own id:", SLICE_ARGS(id));
    if (!artifact_append_metric_ids(call->transaction, id, error))
        error_set(error, ERROR_NOT_FOUND,
                  "no artifact has the id \"%.*s\"; list the artifacts to find the id",
                  SLICE_ARGS(id));
    return false;
}

bool artifact_find_scored(struct call *call, struct slice id, struct entry *entry)
{
    if (!artifact_find(call, id, call->zone, entry))
        return false;
    return entry->kind == ENTRY_SCORE || entry->kind == ENTRY_IMPORT ||
           call_fail(
               call, ERROR_CONFLICT,
               "\"%.*s\" is a refusal or a part, which has no score; specify the id of a score",
               SLICE_ARGS(id));
}

bool artifact_find_successor(struct transaction *transaction, msgpack_zone *zone,
                             struct entry *entry)
{
    struct entry successor;

    if (!ledger_find_successor(transaction, entry, zone, &successor))
        return false;
    ledger_resolve_artifact(transaction, zone, &successor);
    *entry = successor;
    return true;
}

struct entry artifact_find_latest(struct transaction *transaction, const struct entry *entry,
                                  msgpack_zone *zone)
{
    struct entry latest = *entry;

    if (ledger_find_replacement(transaction, entry, zone, &latest))
        ledger_resolve_artifact(transaction, zone, &latest);
    return latest;
}

bool artifact_is_replacement(const struct entry *successor, const struct entry *entry)
{
    return successor->seq != entry->seq && slice_equals(successor->metric, entry->metric);
}

bool artifact_load_lineage(struct call *call, struct artifact *artifact)
{
    struct transaction *transaction = call->transaction;
    msgpack_zone *scratch = ledger_reset_scratch_zone(transaction);
    const struct entry *entry = &artifact->entry;
    struct entry predecessor, successor = *entry;

    if (entry->supersedes.bytes &&
        ledger_find_by_id(transaction, entry->supersedes, scratch, &predecessor)) {
        ledger_resolve_artifact(transaction, scratch, &predecessor);
        if (artifact_is_replacement(entry, &predecessor))
            artifact->previous_score = predecessor.score;
    }
    if (!artifact_find_successor(transaction, scratch, &successor))
        return true;
    artifact->superseded_by = successor.id;
    struct entry latest = artifact_find_latest(transaction, &successor, scratch);
    return call_copy_string(call, &artifact->superseded_by) &&
           (!artifact_is_replacement(&latest, entry) ||
            artifact_summary_init(call, &latest, &artifact->replacement));
}

bool artifact_fail_id_conflict(struct call *call, struct slice id)
{
    call->failure.field = slice_from_string("id");
    return call_fail(call, ERROR_CONFLICT,
                     "id \"%.*s\" already exists with different parameters; use another id, or "
                     "amend or supersede the existing artifact",
                     SLICE_ARGS(id));
}
