/* gate: checks whether scores may be published. A score passes if it is valid and not superseded.
 */
#include "daemon/methods/handler.h"
#include "daemon/methods/records.h"
#include "daemon/recovery/advice.h"

struct check_result {
    struct slice id, superseded_by, explanation;
    enum status status;
    enum reason reason;
    bool passed;
};

struct gate_job {
    struct list ids; /* Of struct slice. */
    struct optional_integer as_of;

    bool passed;
    struct list results; /* Of struct check_result. */
};

/* The result's `superseded_by` is in the transaction's scratch zone. */
static struct check_result check_artifact(struct transaction *transaction, struct slice id)
{
    struct check_result result = {.id = id,
                                  .explanation = slice_from_string("No score has this id.")};
    msgpack_zone *scratch = ledger_reset_scratch_zone(transaction);
    struct entry entry;

    if (!ledger_find_by_id(transaction, id, scratch, &entry) || entry.kind == ENTRY_PART)
        return result;
    ledger_resolve_artifact(transaction, scratch, &entry);
    result.status = entry.status;
    result.reason = entry.reason;
    result.explanation = slice_from_string(advice_get(entry.reason).explanation);
    struct entry successor = entry;
    if (!artifact_find_successor(transaction, scratch, &successor)) {
        result.passed = result.status == STATUS_VALID;
        return result;
    }
    result.superseded_by = successor.id;
    if (result.reason != REASON_RETRACTED) {
        struct entry latest = artifact_find_latest(transaction, &successor, scratch);
        result.explanation = slice_from_string(latest.status == STATUS_VALID &&
                                                       artifact_is_replacement(&latest, &entry)
                                                   ? SUPERSEDED_ADVICE
                                                   : "The score is superseded, and its replacement "
                                                     "is not valid or has another metric.");
    }
    return result;
}

/* Whether the artifact was created or changed within `heads`, after its first seq. */
static bool has_changed_within(struct transaction *transaction, struct slice id,
                               struct seq_range heads)
{
    msgpack_zone *scratch = ledger_reset_scratch_zone(transaction);
    struct entry entry;

    return heads.first < heads.last && ledger_find_by_id(transaction, id, scratch, &entry) &&
           (entry.seq > heads.first ||
            ledger_find_next_decision(transaction, entry.seq, heads.first, scratch, &entry));
}

static bool explain_unknown_id(struct call *call, struct check_result *result)
{
    struct error message;

    error_set(&message, ERROR_NOT_FOUND, "No score has this id. Each metric has its own id:");
    if (!artifact_append_metric_ids(call->transaction, result->id, &message))
        return true;
    result->explanation = slice_from_string(message.message);
    return call_copy_string(call, &result->explanation);
}

static bool check_artifacts(struct call *call)
{
    struct gate_job *job = call->job;
    const struct slice *ids = job->ids.items;

    if (job->ids.count == 0) /* An unset variable in a script must not pass the gate. */
        return call_reject(call, "ids", "ids is empty; specify the scores to be published");
    if (ledger_get_upgrade_damage(call->service->ledger)) /* Its statuses follow older rules. */
        return call_fail(call, ERROR_STORAGE_FAILED, "%s", NOT_UPGRADED_MESSAGE);
    struct check_result *results = call_allocate(call, job->ids.count, sizeof *results);
    if (!results)
        return false;
    struct seq_range heads = ledger_find_head_at(call->transaction, job->as_of);
    ledger_set_snapshot_seq(call->transaction, heads.last);
    job->results = (struct list){results, job->ids.count};
    job->passed = true;
    for (size_t i = 0; i < job->ids.count; i++) {
        results[i] = check_artifact(call->transaction, ids[i]);
        if (results[i].passed && has_changed_within(call->transaction, ids[i], heads)) {
            results[i].passed = false;
            results[i].explanation = slice_from_string(
                "Its status at that time is unknown, because it changed while the ledger was ahead "
                "of the clock. Omit the time to check its current status.");
        }
        job->passed &= results[i].passed;
        if (!call_copy_string(call, &results[i].superseded_by) ||
            (!results[i].reason && !explain_unknown_id(call, &results[i])))
            return false;
    }
    return true;
}

static const struct field gate_params[] = {
    FIELD(struct gate_job, ids, "ids", NAME_LIST, .is_required = true),
    FIELD(struct gate_job, as_of, "as_of", TIME_END),
};

static const struct field check_result_fields[] = {
    FIELD(struct check_result, id, "id", NAME),
    FIELD(struct check_result, passed, "passed", BOOL),
    FIELD(struct check_result, status, "status", STATUS_ENUM),
    FIELD(struct check_result, reason, "reason", REASON_ENUM),
    FIELD(struct check_result, superseded_by, "superseded_by", NAME),
    FIELD(struct check_result, explanation, "explanation", NOTE),
};

static const struct field gate_result[] = {
    FIELD(struct gate_job, passed, "passed", BOOL),
    FIELD(struct gate_job, results, "results",
          RECORD_LIST(struct check_result, check_result_fields)),
};

const struct handler gate_handler = {
    .job_size = sizeof(struct gate_job),
    .params = {FIELDS(gate_params)},
    .result = {FIELDS(gate_result)},
    .executor = EXECUTOR_QUERY,
    .read = check_artifacts,
};
