#include "daemon/service/scoring.h"

#include <math.h>
#include <stdio.h>

#include "daemon/base/log.h"
#include "daemon/service/group_scores.h"
#include "schema/unique_id.h"

/* With a list of metrics, each id is "ID:METRIC". At least this much is reserved for the suffix. */
constexpr size_t METRIC_SUFFIX_BYTES_MIN = 32;

static size_t get_list_id_bytes_max(const struct contract_list *list)
{
    size_t suffix_size = METRIC_SUFFIX_BYTES_MIN;

    for (size_t i = 0; i < list->count; i++) {
        size_t size = 1 + strlen(contract_format_name(&list->items[i]).text);
        suffix_size = size > suffix_size ? size : suffix_size;
    }
    return NAME_BYTES_MAX - suffix_size;
}

bool scoring_begin(struct call *call, struct scoring *scoring)
{
    struct entry *common = &scoring->common;

    if (scoring->metric.contracts.count == 0)
        scoring->metric.contracts = (struct contract_list){1, contract_get_default()};
    if (common->supersedes.bytes && call->caller->role < ROLE_ADMIN)
        return call_fail(call, ERROR_FORBIDDEN, "superseding a score requires an admin token");
    if (common->supersedes.bytes && scoring->metric.contracts.count > 1)
        return call_reject(call, "supersedes", "supersedes requires a single metric, got %zu",
                           scoring->metric.contracts.count);
    if (scoring->metric.is_list &&
        common->id.size > get_list_id_bytes_max(&scoring->metric.contracts))
        return call_fail(call, ERROR_TOO_LARGE,
                         "with a list of metrics, id may have at most %zu bytes; shorten it",
                         get_list_id_bytes_max(&scoring->metric.contracts));
    common->created_by = call->caller->name;
    common->runtime = slice_from_string(call->service->runtime.id);
    return true;
}

static void fill_evidence(struct entry *entry, const struct metric_result *result)
{
    entry->n = KNOWN_INTEGER((int64_t)result->n);
    entry->residual_shape = KNOWN_SHAPE(result->residual_shape);
    entry->residual_count = KNOWN_INTEGER((int64_t)result->residual_count);
    entry->target_adapters = result->target_adapters;
    entry->prediction_adapters = result->prediction_adapters;
    entry->weights_adapters = result->weights_adapters;
    entry->ids_checked = result->ids_checked;
}

bool scoring_fill_entry(struct entry *entry, const struct contract *contract,
                        const struct metric_result *result, size_t index, msgpack_zone *zone)
{
    const struct metric_score *score = &result->scores[index];

    fill_evidence(entry, result);
    entry->kind = ENTRY_SCORE;
    entry->reason = REASON_SCORED;
    entry->metric = zone_copy_slice(zone, slice_from_string(contract_format_name(contract).text));
    entry->contract =
        zone_copy_slice(zone, slice_from_string(contract_format_revision(contract).text));
    entry->score = KNOWN_REAL(score->score);
    entry->reference = (struct optional_real){!isnan(score->reference), score->reference};
    entry->outputs =
        (struct slice){(const char *)score->outputs, score->output_count * sizeof(double)};
    if (!contract->is_weighted) { /* Any weights belong to other metrics of the request. */
        entry->weights = (struct array_metadata){};
        entry->weights_adapters = 0;
    }
    return entry->metric.bytes && entry->contract.bytes;
}

bool scoring_generate_id(struct call *call, struct slice *id)
{
    char buffer[UNIQUE_ID_LENGTH + 1];

    unique_id_generate(buffer);
    *id = (struct slice){buffer, UNIQUE_ID_LENGTH};
    return call_copy_string(call, id);
}

/* A refusal or a part has one entry for all its contracts, so its metric is a list: "mse,rmse". */
static bool set_metric_names(struct call *call, const struct contract_list *list,
                             struct entry *entry)
{
    char *names = call_allocate(call, list->count, sizeof(struct contract_name)), *end = names;
    struct contract_name revision = contract_format_revision(&list->items[0]);

    if (!names)
        return false;
    for (size_t i = 0; i < list->count; i++)
        end = stpcpy(stpcpy(end, i ? "," : ""), contract_format_name(&list->items[i]).text);
    entry->metric = (struct slice){names, (size_t)(end - names)};
    if (list->count > 1)
        return true;
    entry->contract = slice_from_string(revision.text);
    return call_copy_string(call, &entry->contract);
}

static bool build_refusal(struct call *call, struct entry *entry,
                          const struct metric_refusal *refusal)
{
    entry->kind = ENTRY_REFUSAL;
    entry->reason = reason_from_error_code(refusal->error.code);
    entry->note = slice_from_string(refusal->redacted.message);
    entry->needs = refusal->needs;
    entry->supersedes = entry->details = (struct slice){};
    entry->retained_target = entry->retained_prediction = (struct array_metadata){};
    if (!scoring_generate_id(call, &entry->id))
        return false;
    call->failure = (struct failure){
        .error = refusal->error,
        .needs = refusal->needs,
        .problem_size = refusal->problem_size,
    };
    if (entry->reason == REASON_INTERNAL)
        log_event("no score for %s: %s", entry->id.bytes, refusal->redacted.message);
    return call_copy_string(call, &entry->note);
}

static bool build_score(struct call *call, const struct scoring *scoring, size_t index,
                        struct entry *entry)
{
    const struct contract *contract = &scoring->metric.contracts.items[index];
    char id[NAME_BYTES_MAX + 1];

    if (!scoring_fill_entry(entry, contract, &scoring->result, index, call->zone))
        return call_fail_out_of_memory(call);
    if (!scoring->metric.is_list)
        return true;
    snprintf(id, sizeof id, "%.*s:%s", (int)entry->id.size, entry->id.bytes, entry->metric.bytes);
    entry->id = slice_from_string(id);
    return call_copy_string(call, &entry->id);
}

bool scoring_build_artifacts(struct call *call, struct scoring *scoring,
                             const struct metric_refusal *refusal)
{
    const struct contract_list *list = &scoring->metric.contracts;
    bool is_part = scoring->common.kind == ENTRY_PART;
    size_t count = refusal || is_part ? 1 : list->count;

    if (refusal && !reason_from_error_code(refusal->error.code)) {
        call->failure.error = refusal->error;
        return false;
    }
    struct artifact *artifacts = call_allocate(call, count, sizeof *artifacts);
    if (!artifacts ||
        (!refusal && !scoring->common.id.bytes && !scoring_generate_id(call, &scoring->common.id)))
        return false;
    scoring->artifacts = (struct list){artifacts, count};
    for (size_t i = 0; i < count; i++)
        artifacts[i].entry = scoring->common;

    if (refusal)
        return set_metric_names(call, list, &artifacts->entry) &&
               build_refusal(call, &artifacts->entry, refusal);
    if (is_part) {
        fill_evidence(&artifacts->entry, &scoring->result);
        return set_metric_names(call, list, &artifacts->entry);
    }
    for (size_t i = 0; i < count; i++)
        if (!build_score(call, scoring, i, &artifacts[i].entry))
            return false;
    return true;
}

/* If the id exists with the same parameters, replaces `artifact` with the stored one, which has a
 * nonzero seq. If it exists with different parameters, fails with conflict. */
static bool load_if_retry(struct call *call, struct artifact *artifact)
{
    struct entry existing;

    if (!ledger_find_by_id(call->transaction, artifact->entry.id, call->zone, &existing))
        return true;
    if (!entry_is_same_request(&existing, &artifact->entry))
        return artifact_fail_id_conflict(call, existing.id);
    ledger_resolve_artifact(call->transaction, call->zone, &existing);
    artifact->entry = existing;
    return artifact_load_lineage(call, artifact);
}

static bool link_predecessor(struct call *call, struct artifact *artifact)
{
    struct entry predecessor;

    if (!artifact_find_scored(call, artifact->entry.supersedes, &predecessor))
        return false;
    if (!slice_equals(predecessor.metric, artifact->entry.metric))
        return call_fail(call, ERROR_CONFLICT,
                         "\"%.*s\" has the metric %.*s, so a score of %.*s cannot supersede it; "
                         "use the same metric, or omit supersedes and retract it",
                         SLICE_ARGS(predecessor.id), SLICE_ARGS(predecessor.metric),
                         SLICE_ARGS(artifact->entry.metric));
    artifact->previous_score = predecessor.score;
    artifact->entry.source_seq = entry_get_source_seq(&predecessor);

    struct entry successor = predecessor;
    return !artifact_find_successor(call->transaction, call->zone, &successor) ||
           call_fail(call, ERROR_CONFLICT,
                     "\"%.*s\" is already superseded by \"%.*s\"; supersede that one instead",
                     SLICE_ARGS(predecessor.id), SLICE_ARGS(successor.id));
}

static bool append_refusal(struct call *call, const struct scoring *scoring, struct entry *refusal)
{
    struct entry existing;

    if (scoring->common.id.bytes &&
        ledger_find_by_id(call->transaction, scoring->common.id, call->zone, &existing))
        return artifact_fail_id_conflict(call, existing.id);
    ledger_append_or_fail(call->transaction, refusal);
    call->failure.refusal_id = refusal->id;
    return false;
}

bool scoring_append_artifacts(struct call *call, struct scoring *scoring)
{
    struct artifact *first = scoring->artifacts.items, *end = first + scoring->artifacts.count;

    if (first->entry.kind == ENTRY_REFUSAL)
        return append_refusal(call, scoring, &first->entry);

    /* Detect every conflict before the first append, because a failure is not rolled back. For a
     * single artifact without `supersedes`, ledger_append detects it without a lookup. */
    if (end - first > 1 || first->entry.supersedes.bytes)
        for (struct artifact *artifact = first; artifact < end; artifact++)
            if (!load_if_retry(call, artifact))
                return false;
    if (first->entry.supersedes.bytes && !first->entry.seq && !link_predecessor(call, first))
        return false;
    for (struct artifact *artifact = first; artifact < end; artifact++) {
        if (artifact->entry.seq)
            continue;
        if (entry_retains_values(&artifact->entry))
            artifact->entry.retained_at_seq = ledger_get_head(call->transaction).seq;
        if (ledger_append(call->transaction, &artifact->entry)) {
            scoring->appended_count++;
            group_scores_store(call, artifact);
        } else if (!load_if_retry(call, artifact)) {
            return false;
        }
    }
    return true;
}
