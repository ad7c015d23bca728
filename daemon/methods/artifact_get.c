/* artifact.get: returns one artifact with its history, lineage and an explanation of its status. */
#include "daemon/methods/handler.h"
#include "daemon/methods/records.h"
#include "daemon/recovery/advice.h"
#include "daemon/service/facts.h"
#include "daemon/service/group_scores.h"
#include "daemon/service/pair.h"
#include "daemon/service/version.h"

struct history_item {
    struct status_event event;
    struct slice rules;

    /* For an import only. */
    struct entry facts, version; /* As of the event. */
    struct slice amended_fields;
};

struct get_job {
    struct slice id;

    struct artifact artifact;
    struct slice explanation, remedy, runtime, groups_unavailable;
    bool is_dropped;
    struct list history;                /* Of struct history_item. */
    struct list ancestors, descendants; /* Of struct artifact_summary. */
};

static bool add_history_item(struct call *call, const struct entry *event,
                             const struct entry *facts)
{
    struct get_job *job = call->job;
    struct history_item *item = call_append_item(call, &job->history, sizeof *item);

    if (!item || !status_event_init(call, event, &item->event))
        return false;
    item->rules = event->rules;
    if (job->artifact.entry.kind != ENTRY_IMPORT)
        return true;
    item->facts = *facts;
    item->facts.kind = ENTRY_IMPORT;
    item->facts.details = (struct slice){};
    item->amended_fields = event->details;

    ledger_set_snapshot_seq(call->transaction, event->seq);
    struct version_match version =
        version_find(call->transaction, facts->metric_version, call->zone);
    if (version.is_registered)
        item->version = version.registration;
    ledger_set_snapshot_seq(call->transaction, INT64_MAX);
    return true;
}

static bool read_history(struct call *call, int64_t seq)
{
    struct entry event, facts = {};
    bool is_found = ledger_find_by_seq(call->transaction, seq, call->zone, &event);

    while (is_found) {
        if (event.seq == seq || event.kind == ENTRY_AMENDMENT)
            facts = event;
        if (!add_history_item(call, &event, &facts))
            return false;
        is_found = ledger_find_next_decision(call->transaction, seq, event.seq, call->zone, &event);
    }
    return true;
}

static bool add_summary(struct call *call, struct list *list, const struct entry *entry)
{
    struct artifact_summary *summary = call_append_item(call, list, sizeof *summary);

    return summary && artifact_summary_init(call, entry, summary);
}

static bool read_ancestors(struct call *call, struct get_job *job)
{
    struct entry entry = job->artifact.entry, predecessor;

    /* The comparison of seqs ends the loop if a damaged ledger contains a cycle. */
    while (entry.supersedes.bytes &&
           ledger_find_by_id(call->transaction, entry.supersedes, call->zone, &predecessor) &&
           predecessor.seq < entry.seq) {
        ledger_resolve_artifact(call->transaction, call->zone, &predecessor);
        entry = predecessor;
        if (!add_summary(call, &job->ancestors, &entry))
            return false;
    }
    return true;
}

static bool read_descendants(struct call *call, struct get_job *job)
{
    struct entry entry = job->artifact.entry;

    while (artifact_find_successor(call->transaction, call->zone, &entry))
        if (!add_summary(call, &job->descendants, &entry))
            return false;
    return true;
}

/* The advice for the artifact's reason, followed by the details of this artifact. */
static bool build_explanation(struct call *call, struct get_job *job)
{
    static const struct advice part_advice = {
        .explanation = "This is one batch, which was validated and summed for a merge."};
    const struct entry *entry = &job->artifact.entry;
    struct advice advice = entry->kind == ENTRY_PART ? part_advice : advice_get(entry->reason);
    struct facts facts = load_import_facts(call->transaction, entry, call->zone);
    const char *detail = entry->reason == REASON_CONFLICTING_EVIDENCE ? rules_find_conflict(&facts)
                         : entry->reason == REASON_CONTRADICTED ? rules_find_contradiction(&facts)
                                                                : nullptr;
    struct error text; /* Used as a string builder. */

    error_set(&text, ERROR_NONE, "%s", advice.explanation);
    if (detail)
        error_append(&text, " %s", detail);
    if (entry->pair_refusal)
        error_append(&text, " The contract refuses its retained pair: %s.",
                     reason_names.names[entry->pair_refusal]);
    if (job->artifact.replacement.reason == REASON_RETRACTED)
        error_append(&text,
                     " Its replacement was retracted, so the same pair is not scored again.");
    if (job->is_dropped)
        error_append(&text, " Its retained values were dropped.");
    job->explanation = slice_from_string(text.message);
    job->remedy = slice_from_string(
        job->artifact.replacement.status == STATUS_VALID ? SUPERSEDED_ADVICE : advice.remedy);
    return call_copy_string(call, &job->explanation);
}

static bool read_artifact(struct call *call)
{
    struct get_job *job = call->job;
    struct entry *entry = &job->artifact.entry, runtime;

    if (!artifact_find(call, job->id, call->zone, entry) ||
        !artifact_load_lineage(call, &job->artifact) ||
        !group_scores_load(call, &job->artifact, &job->groups_unavailable))
        return false;
    entry->note = artifact_get_visible_note(call, entry);
    job->is_dropped = pair_was_dropped(call->transaction, entry);
    if (entry->runtime.bytes &&
        ledger_find_by_name(call->transaction, ENTRY_RUNTIME, entry->runtime, call->zone, &runtime))
        job->runtime = runtime.details;
    return read_history(call, entry->seq) && read_ancestors(call, job) &&
           read_descendants(call, job) && build_explanation(call, job);
}

static const struct field get_params[] = {
    FIELD(struct get_job, id, "id", NAME, .is_required = true)};

static const struct field history_item_fields[] = {
    STATUS_EVENT_FIELDS(struct history_item),
    FIELD(struct history_item, rules, "rules", NAME),
    FIELD(struct history_item, amended_fields, "fields", JSON),
    FIELD(struct history_item, facts, "facts", RECORD, .record = &evidence_record),
    FIELD(struct history_item, version, "version", RECORD, .record = &version_record),
};

static const struct field summary_fields[] = {
    FIELD(struct artifact_summary, id, "id", NAME),
    FIELD(struct artifact_summary, score, "score", REAL),
    FIELD(struct artifact_summary, status, "status", STATUS_ENUM),
    FIELD(struct artifact_summary, reason, "reason", REASON_ENUM),
    FIELD(struct artifact_summary, created_at, "created_at", TIME),
};

static const struct field lineage_fields[] = {
    FIELD(struct get_job, ancestors, "ancestors",
          RECORD_LIST(struct artifact_summary, summary_fields)),
    FIELD(struct get_job, descendants, "descendants",
          RECORD_LIST(struct artifact_summary, summary_fields)),
};

static const struct field provenance_fields[] = {
    FIELD(struct get_job, explanation, "explanation", NOTE),
    FIELD(struct get_job, remedy, "remedy", NOTE),
    FIELD(struct get_job, is_dropped, "dropped", BOOL),
    FIELD(struct get_job, groups_unavailable, "groups_unavailable", NOTE, .omit_if_absent = true),
    FIELD(struct get_job, history, "history",
          RECORD_LIST(struct history_item, history_item_fields)),
    COMPUTED("lineage", RECORD, .record = RECORD_OF(lineage_fields)),
    FIELD(struct get_job, runtime, "runtime", JSON),
};

static void encode_result(msgpack_packer *packer, const void *job)
{
    encode_merged_records(packer, &artifact_record, &((const struct get_job *)job)->artifact,
                          RECORD_OF(provenance_fields), job);
}

const struct handler artifact_get_handler = {
    .job_size = sizeof(struct get_job),
    .params = {FIELDS(get_params)},
    .encode = encode_result,
    .executor = EXECUTOR_QUERY,
    .read = read_artifact,
};
