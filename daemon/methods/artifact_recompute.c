/* artifact.recompute: scores the retained pairs of imports, and appends the results as their
 * replacements.
 *
 * Each batch is scored in a read transaction and then committed separately, so the method does not
 * starve other writes and can be interrupted at any point. */
#include "daemon/methods/handler.h"
#include "daemon/methods/records.h"
#include "daemon/service/pair.h"
#include "daemon/service/reclassify.h"
#include "schema/unique_id.h"

constexpr size_t BATCH_CANDIDATES_MAX = 256;
constexpr size_t BATCH_INPUT_BYTES_MAX = 64 << 20;
constexpr size_t BATCH_ZONE_CHUNK_BYTES = 8 << 10;

/* A replacement that is computed but not yet appended. */
struct candidate {
    struct entry source, replacement;
};

struct batch {
    msgpack_zone zone;
    struct candidate candidates[BATCH_CANDIDATES_MAX];
    size_t candidate_count, input_bytes;
    bool is_full; /* If so, another batch follows. */
};

struct recomputation {
    struct slice id, replacement_id, metric;
    struct optional_real previous_score, score;
    enum explains explains;
};

struct skipped_import {
    struct slice id, reason;
    unsigned required_adapters;
    bool is_unexplained;
    struct optional_real previous_score, score; /* If `is_unexplained`. */
};

struct recompute_job {
    struct list ids; /* Of struct slice. If absent, all recomputable imports. */
    unsigned allowed_adapters;
    struct slice reason;
    bool includes_unexplained, is_dry_run;
    int64_t limit, after_seq;

    struct batch *batch;
    int64_t examined_count;

    struct list recomputed; /* Of struct recomputation. */
    struct list skipped;    /* Of struct skipped_import. */
    int64_t already_replaced_count;
    struct optional_integer next;
};

static const char UNEXPLAINED[] = "its pair does not explain the old score; check the retained "
                                  "files, or recompute it by id with a reason";

static bool report_skipped(struct call *call, const struct entry *source, const char *reason)
{
    struct recompute_job *job = call->job;
    struct skipped_import *item = call_append_item(call, &job->skipped, sizeof *item);

    if (!item)
        return false;
    *item = (struct skipped_import){.id = source->id,
                                    .reason = slice_from_string(reason),
                                    .required_adapters = source->needs,
                                    .is_unexplained = reason == UNEXPLAINED};
    if (item->is_unexplained) {
        item->previous_score = source->score;
        item->score = source->pair_score;
    }
    return call_copy_string(call, &item->id) && call_copy_string(call, &item->reason);
}

/* Converts the call's failure into a skip if only the stored values of `source` are damaged. */
static bool skip_if_damaged(struct call *call, const struct entry *source)
{
    struct error cause = call->failure.error;

    if (cause.code != ERROR_STORAGE_FAILED || ledger_has_failed(call->transaction))
        return false;
    call->failure.error = (struct error){};
    return report_skipped(call, source, cause.message);
}

static bool report_recomputed(struct call *call, const struct candidate *candidate)
{
    struct recompute_job *job = call->job;
    struct recomputation *item = call_append_item(call, &job->recomputed, sizeof *item);

    if (!item)
        return false;
    *item = (struct recomputation){
        .id = candidate->source.id,
        .replacement_id = candidate->replacement.id, /* Absent in a dry run. */
        .metric = candidate->replacement.metric,
        .previous_score = candidate->source.score,
        .score = candidate->replacement.score,
        .explains = candidate->replacement.explains,
    };
    return call_copy_string(call, &item->id) && call_copy_string(call, &item->metric);
}

static bool has_valid_replacement(const struct entry *source, const struct entry *latest)
{
    return artifact_is_replacement(latest, source) && latest->status == STATUS_VALID;
}

static bool has_reason(const struct recompute_job *job)
{
    return slice_trim(job->reason).size > 0;
}

static bool has_retracted_recomputation(struct transaction *transaction, const struct entry *source,
                                        msgpack_zone *scratch)
{
    for (struct entry successor = *source;
         artifact_find_successor(transaction, scratch, &successor);)
        if (successor.reason == REASON_RETRACTED && successor.explains &&
            recomputation_is_current(&successor, source))
            return true;
    return false;
}

/* Returns nullptr if `source` can be recomputed. */
static const char *get_skip_reason(struct call *call, const struct entry *source,
                                   msgpack_zone *scratch)
{
    const struct recompute_job *job = call->job;
    struct facts facts = make_import_facts(source);
    bool has_override = job->ids.items && has_reason(job);

    if (source->kind != ENTRY_IMPORT ||
        (source->reason != REASON_RETAINED_PAIR && source->reason != REASON_CONTRADICTED &&
         source->reason != REASON_RETRACTED))
        return "it is not a recomputable, contradicted or retracted import";
    if (!facts.has_contract)
        return "its metric has no contract";
    if (has_retracted_recomputation(call->transaction, source, scratch))
        return "a recomputation of the same pair was retracted; amend it with another pair, or "
               "supersede the retracted score with a new one";
    if (!rules_is_pair_trusted(&facts) || !source->pair_score.is_known)
        return "it has no trusted pair that passes the contract";
    if (rules_find_conflict(&facts))
        return "its pair conflicts with its logged facts";
    if (pair_was_dropped(call->transaction, source))
        return "its retained values were dropped";
    if (source->reason == REASON_CONTRADICTED && !has_override)
        return "it is contradicted, so recomputing it requires a reason";
    if (source->reason == REASON_RETRACTED && !has_override)
        return "it is retracted, so recomputing it requires a reason";
    if (rules_is_unexplained(&facts) && !has_override && !job->includes_unexplained)
        return UNEXPLAINED;
    if (source->needs & ~job->allowed_adapters)
        return "it requires adapters that adapt does not include";
    return nullptr;
}

/* Scores the pair of `source` and adds the result to the batch, or reports `source` as skipped. */
static bool add_candidate(struct call *call, const struct entry *source, msgpack_zone *scratch)
{
    struct recompute_job *job = call->job;
    struct batch *batch = job->batch;
    struct candidate *candidate = &batch->candidates[batch->candidate_count];
    struct contract contract;
    struct facts facts = make_import_facts(source);
    struct metric_result result;
    struct metric_refusal refusal;
    struct pair pair = {};

    if (!contract_parse(source->metric, &contract, &refusal.error))
        return report_skipped(call, source, refusal.error.message);
    if (!pair_load(call, source, scratch, &pair))
        return skip_if_damaged(call, source);
    batch->input_bytes += pair.target.array.size + pair.prediction.array.size;
    struct metric_input input = pair_make_metric_input(&pair, job->allowed_adapters);
    if (!metric_score(&(struct contract_list){1, &contract}, &input, scratch, &result, &refusal))
        return report_skipped(call, source, refusal.error.message);

    candidate->source = *source;
    candidate->replacement = (struct entry){
        .created_by = call->caller->name,
        .runtime = slice_from_string(call->service->runtime.id),
        .note = job->reason,
        .source_seq = source->seq,
        .explains = rules_explain_score(&facts),
        .evaluation = source->evaluation,
        .labels = source->labels,
        .target = source->retained_target,
        .prediction = source->retained_prediction,
        .weights = source->weights,
        .ids_sha256 = source->ids_sha256,
        .prediction_ids_sha256 = source->prediction_ids_sha256,
        .adapt = job->allowed_adapters,
    };
    if (!scoring_fill_entry(&candidate->replacement, &contract, &result, 0, scratch))
        return call_fail_out_of_memory(call);
    candidate->replacement.reason = REASON_RECOMPUTED;
    if (!entry_copy_to_zone(&candidate->source, &batch->zone) ||
        !entry_copy_to_zone(&candidate->replacement, &batch->zone))
        return call_fail_out_of_memory(call);
    batch->candidate_count++;
    return true;
}

/* A search_visitor. Returns false on failure, at `limit`, or when the batch is full. */
static bool examine_source(void *context, struct entry *source, msgpack_zone *scratch)
{
    struct call *call = context;
    struct recompute_job *job = call->job;
    struct batch *batch = job->batch;
    struct entry latest = artifact_find_latest(call->transaction, source, scratch);
    const char *skip_reason = get_skip_reason(call, source, scratch);

    if (has_valid_replacement(source, &latest))
        job->already_replaced_count++;
    else if (!(skip_reason ? report_skipped(call, source, skip_reason)
                           : add_candidate(call, source, scratch)))
        return false;
    job->examined_count++;
    job->after_seq = source->seq;
    if (!job->ids.items && job->examined_count == job->limit) {
        job->next = KNOWN_INTEGER(source->seq);
        return false;
    }
    batch->is_full = batch->candidate_count == BATCH_CANDIDATES_MAX ||
                     batch->input_bytes >= BATCH_INPUT_BYTES_MAX;
    return !batch->is_full;
}

static bool fill_batch(struct call *call)
{
    struct recompute_job *job = call->job;
    const struct slice *ids = job->ids.items;
    struct search search = {.reasons = REASON_BIT(REASON_RETAINED_PAIR),
                            .after_seq = job->after_seq};
    struct entry source;

    if (!ids)
        ledger_search(call->transaction, &search, call->zone, examine_source, call);
    while (ids && (size_t)job->examined_count < job->ids.count) {
        msgpack_zone *scratch = ledger_reset_scratch_zone(call->transaction);
        if (!artifact_find(call, ids[job->examined_count], scratch, &source) ||
            !examine_source(call, &source, scratch))
            break;
    }
    return !call_has_failed(call);
}

/* Checks the source again, because other calls may have committed since fill_batch. */
static bool append_candidate(struct call *call, struct candidate *candidate)
{
    static const char conflict[] = "it was modified by a concurrent call; recompute it again";
    struct recompute_job *job = call->job;
    msgpack_zone *zone = &job->batch->zone;
    struct entry source;

    if (!ledger_find_by_seq(call->transaction, candidate->source.seq, zone, &source))
        return true; /* Entries are never deleted, so the transaction has failed. */
    ledger_resolve_artifact(call->transaction, zone, &source);
    struct entry latest = artifact_find_latest(call->transaction, &source, zone);
    if (has_valid_replacement(&source, &latest)) {
        job->already_replaced_count++;
        return true;
    }
    if (source.decision_seq != candidate->source.decision_seq ||
        get_skip_reason(call, &source, zone))
        return report_skipped(call, &source, conflict);

    if (!scoring_generate_id(call, &candidate->replacement.id))
        return false;
    candidate->replacement.supersedes = latest.id;
    return ledger_append(call->transaction, &candidate->replacement)
               ? report_recomputed(call, candidate)
               : report_skipped(call, &source, conflict);
}

/* A dry run calls this outside any transaction. */
static bool apply_batch(struct call *call)
{
    struct recompute_job *job = call->job;

    for (size_t i = 0; i < job->batch->candidate_count; i++) {
        struct candidate *candidate = &job->batch->candidates[i];
        if (!(job->is_dry_run ? report_recomputed(call, candidate)
                              : append_candidate(call, candidate)))
            return false;
    }
    return true;
}

static bool process_batch(struct call *call)
{
    struct recompute_job *job = call->job;
    struct batch *batch = job->batch;

    batch->candidate_count = batch->input_bytes = 0;
    batch->is_full = false;
    if (!msgpack_zone_init(&batch->zone, BATCH_ZONE_CHUNK_BYTES))
        return call_fail_out_of_memory(call);
    bool succeeded = call_read(call, fill_batch);
    if (succeeded && batch->candidate_count > 0)
        succeeded = job->is_dry_run ? apply_batch(call) : call_write(call, apply_batch);
    msgpack_zone_destroy(&batch->zone);
    return succeeded;
}

/* An unknown id must fail the call before the first commit. */
static bool check_ids_exist(struct call *call)
{
    const struct recompute_job *job = call->job;
    const struct slice *ids = job->ids.items;
    struct entry source;

    for (size_t i = 0; i < job->ids.count; i++)
        if (!artifact_find(call, ids[i], ledger_reset_scratch_zone(call->transaction), &source))
            return false;
    return true;
}

static bool recompute_imports(struct call *call)
{
    struct recompute_job *job = call->job;

    if (job->includes_unexplained && !has_reason(job))
        return call_reject(
            call, "reason",
            "unexplained requires a reason; specify why the retained pairs are the correct inputs");
    job->batch = call_allocate(call, 1, sizeof *job->batch);
    if (!job->batch || !call_read(call, check_ids_exist))
        return false;
    do {
        if (!process_batch(call))
            return false;
    } while (job->batch->is_full);
    return true;
}

static const struct field recompute_params[] = {
    FIELD(struct recompute_job, ids, "ids", NAME_LIST),
    FIELD(struct recompute_job, allowed_adapters, "adapt", ADAPTERS),
    FIELD(struct recompute_job, reason, "reason", NOTE),
    FIELD(struct recompute_job, includes_unexplained, "unexplained", BOOL),
    FIELD(struct recompute_job, is_dry_run, "dry_run", BOOL),
    FIELD(struct recompute_job, limit, "limit", COUNT),
    FIELD(struct recompute_job, after_seq, "after", COUNT),
};

static const struct field recomputation_fields[] = {
    FIELD(struct recomputation, id, "id", NAME),
    FIELD(struct recomputation, replacement_id, "replacement", NAME),
    FIELD(struct recomputation, metric, "metric", NAME),
    FIELD(struct recomputation, previous_score, "previous_score", REAL),
    FIELD(struct recomputation, score, "score", REAL),
    FIELD(struct recomputation, explains, "explains", ENUM, .enum_names = &explains_names),
};

static const struct field skipped_import_fields[] = {
    FIELD(struct skipped_import, id, "id", NAME),
    FIELD(struct skipped_import, reason, "why", NOTE),
    FIELD(struct skipped_import, required_adapters, "needs", ADAPTERS),
    FIELD(struct skipped_import, is_unexplained, "unexplained", BOOL, .omit_if_absent = true),
    FIELD(struct skipped_import, previous_score, "previous_score", REAL, .omit_if_absent = true),
    FIELD(struct skipped_import, score, "score", REAL, .omit_if_absent = true),
};

static const struct field recompute_result[] = {
    FIELD(struct recompute_job, recomputed, "recomputed",
          RECORD_LIST(struct recomputation, recomputation_fields)),
    FIELD(struct recompute_job, skipped, "skipped",
          RECORD_LIST(struct skipped_import, skipped_import_fields)),
    FIELD(struct recompute_job, already_replaced_count, "already", COUNT),
    FIELD(struct recompute_job, next, "next", INTEGER),
};

const struct handler artifact_recompute_handler = {
    .job_size = sizeof(struct recompute_job),
    .params = {FIELDS(recompute_params)},
    .result = {FIELDS(recompute_result)},
    .executor = EXECUTOR_LONG,
    .prepare = recompute_imports,
};
