/* score and part: `score` scores a pair; `part` computes the exact sums of one batch for `merge`.
 */
#include "daemon/methods/handler.h"
#include "daemon/methods/records.h"
#include "daemon/service/all_metrics.h"
#include "daemon/service/group_scores.h"
#include "daemon/service/pair.h"

struct score_job {
    struct scoring scoring;
    struct pair pair;
    struct ids group_ids;
    bool retain, is_dry_run;
};

/* Does nothing without groups. */
static bool prepare_group_scores(struct call *call, struct score_job *job)
{
    const struct metric_result *result = &job->scoring.result;
    struct artifact *artifacts = job->scoring.artifacts.items;

    for (size_t i = 0; result->group_count > 0 && i < job->scoring.artifacts.count; i++)
        if (!group_scores_encode(call, &job->group_ids, result, &result->scores[i],
                                 &artifacts[i]) ||
            (!job->is_dry_run && !group_scores_upload(call, &artifacts[i])))
            return false;
    return true;
}

static bool prepare_artifacts(struct call *call, bool is_part)
{
    struct score_job *job = call->job;
    struct scoring *scoring = &job->scoring;
    struct entry *common = &scoring->common;
    struct metric_refusal refusal;
    struct slice packed_group_ids;

    /* Even a small request can have thousands of groups. */
    if ((call->is_deferred = call->is_on_loop && ids_are_present(&job->group_ids)))
        return false;
    job->pair.is_align_requested = common->adapt & ADAPTER_ALIGN;
    if ((job->retain && !call_check_retention(call)) || !pair_resolve(call, &job->pair))
        return false;

    /* Score before waiting for the digests, which other threads may still be computing. */
    struct metric_input input = pair_make_metric_input(&job->pair, common->adapt);
    input.group_ids = job->group_ids;
    if (!all_metrics_select_forms(call, &scoring->metric, &input) || !scoring_begin(call, scoring))
        return false;
    bool is_accepted = (is_part ? metric_sum_part : metric_score)(
        &scoring->metric.contracts, &input, call->zone, &scoring->result, &refusal);
    if (!pair_compute_metadata(call, &job->pair, PAIR_RECEIVED, common) ||
        !pack_and_hash_ids(call, &job->group_ids, &packed_group_ids, &common->groups_sha256))
        return false;
    if (!is_accepted)
        return scoring_build_artifacts(call, scoring, &refusal) && !job->is_dry_run;

    call->is_completed = job->is_dry_run;
    if (job->retain && !job->is_dry_run) {
        if (!pair_upload(call, &job->pair, common))
            return false;
        common->retained_target = common->target;
        common->retained_prediction = common->prediction;
    }
    if (is_part) {
        common->kind = ENTRY_PART;
        common->fingerprint = compute_sha256(scoring->result.sums.bytes, scoring->result.sums.size);
    }
    return all_metrics_remove_refused(call, scoring) &&
           scoring_build_artifacts(call, scoring, nullptr) && prepare_group_scores(call, job);
}

static bool write_artifacts(struct call *call)
{
    struct score_job *job = call->job;

    if ((job->retain && !pair_check_storable(call, &job->pair)) ||
        !scoring_append_artifacts(call, &job->scoring))
        return false;
    if (job->retain && job->scoring.appended_count > 0)
        pair_store(call, &job->pair, &job->scoring.common);
    return true;
}

/* score */

static bool prepare_score(struct call *call)
{
    return prepare_artifacts(call, false);
}

/* A dry run returns no artifact, whose status could be mistaken for that of a recorded score. */
static void encode_unrecorded_scores(msgpack_packer *packer, const struct scoring *scoring)
{
    const struct artifact *artifacts = scoring->artifacts.items;

    msgpack_pack_map(packer, 1);
    pack_string(packer, "scores");
    msgpack_pack_map(packer, scoring->artifacts.count);
    for (size_t i = 0; i < scoring->artifacts.count; i++) {
        const struct entry *entry = &artifacts[i].entry;

        msgpack_pack_str_with_body(packer, entry->metric.bytes, entry->metric.size);
        msgpack_pack_double(packer, entry->score.value);
    }
}

static void encode_score(msgpack_packer *packer, const void *value)
{
    const struct score_job *job = value;

    (job->is_dry_run ? encode_unrecorded_scores : encode_scoring)(packer, &job->scoring);
}

static const struct field score_params[] = {
    PAIR_FIELDS(struct score_job),
    FIELD(struct score_job, pair.weights, "weights", OPERAND),
    FIELD(struct score_job, pair.weights_ids, "weights_ids", IDS),
    FIELD(struct score_job, scoring.common.adapt, "adapt", ADAPTERS),
    SCORING_FIELDS(struct score_job),
    FIELD(struct score_job, group_ids, "groups", IDS),
    FIELD(struct score_job, retain, "retain", BOOL),
    FIELD(struct score_job, is_dry_run, "dry_run", BOOL),
    FIELD(struct score_job, scoring.common.supersedes, "supersedes", NAME),
};

const struct handler score_handler = {
    .job_size = sizeof(struct score_job),
    .params = {FIELDS(score_params)},
    .encode = encode_score,
    .executor = EXECUTOR_COMPUTE,
    .prepare = prepare_score,
    .write = write_artifacts,
    .is_pipelined = true,
    .records_refusals = true,
};

/* part */

static bool prepare_part(struct call *call)
{
    return prepare_artifacts(call, true);
}

static void encode_metric_selection(msgpack_packer *packer, const void *value)
{
    const struct metric_selection *selection = value;

    if (selection->is_list)
        msgpack_pack_array(packer, selection->contracts.count);
    for (size_t i = 0; i < selection->contracts.count; i++)
        pack_string(packer, contract_format_name(&selection->contracts.items[i]).text);
}

static void encode_row_count(msgpack_packer *packer, const void *count)
{
    msgpack_pack_uint64(packer, *(const uint64_t *)count);
}

static void encode_part_evidence(msgpack_packer *packer, const void *artifacts)
{
    const struct artifact *part = ((const struct list *)artifacts)->items;

    encode_record(packer, &evidence_record, &part->entry);
}

static const struct field part_params[] = {
    PAIR_FIELDS(struct score_job),
    FIELD(struct score_job, pair.weights, "weights", OPERAND),
    FIELD(struct score_job, pair.weights_ids, "weights_ids", IDS),
    FIELD(struct score_job, scoring.common.adapt, "adapt", ADAPTERS),
    SCORING_FIELDS(struct score_job),
};

static const struct field part_result[] = {
    FIELD(struct score_job, scoring.common.id, "id", NAME),
    FIELD(struct score_job, scoring.metric, "metric", CUSTOM, .encode = encode_metric_selection),
    FIELD(struct score_job, scoring.result.n, "n", CUSTOM, .encode = encode_row_count),
    FIELD(struct score_job, scoring.result.sums, "sums", BYTES),
    FIELD(struct score_job, pair.target_ids, "ids", IDS),
    FIELD(struct score_job, scoring.artifacts, "evidence", CUSTOM, .encode = encode_part_evidence),
};

const struct handler part_handler = {
    .job_size = sizeof(struct score_job),
    .params = {FIELDS(part_params)},
    .result = {FIELDS(part_result)},
    .executor = EXECUTOR_COMPUTE,
    .prepare = prepare_part,
    .write = write_artifacts,
    .is_pipelined = true,
    .records_refusals = true,
};
