/* diagnose: explains how a pair would be scored or refused, and records nothing. */
#include "daemon/methods/handler.h"
#include "daemon/methods/records.h"
#include "daemon/service/pair.h"

struct diagnose_job {
    struct pair pair;

    struct diagnosis diagnosis;
    struct optional_shape target_shape, prediction_shape, broadcast_shape;
    struct slice refusal_code, refusal_message, problem;
    unsigned required_adapters;
    struct optional_integer n;
    struct optional_real paired, all_pairs;
    struct ids observations;
    struct slice paired_gradient, all_pairs_gradient;
    int64_t row_indices[DIAGNOSIS_ROWS_MAX]; /* The `observations` of a pair without ids. */
};

static void fill_row_results(struct diagnose_job *job)
{
    const struct diagnosis *diagnosis = &job->diagnosis;
    size_t row_count = diagnosis->n;

    for (size_t i = 0; i < row_count; i++)
        job->row_indices[i] = (int64_t)i;
    job->observations = job->pair.target_ids.count == row_count
                            ? job->pair.target_ids
                            : (struct ids){row_count, job->row_indices, nullptr};
    job->paired_gradient =
        (struct slice){(const char *)diagnosis->paired_gradient, row_count * sizeof(double)};
    job->all_pairs_gradient =
        (struct slice){(const char *)diagnosis->all_pairs_gradient, row_count * sizeof(double)};
}

static void fill_results(struct diagnose_job *job)
{
    const struct diagnosis *diagnosis = &job->diagnosis;

    job->target_shape = KNOWN_SHAPE(job->pair.target.array.shape);
    job->prediction_shape = KNOWN_SHAPE(job->pair.prediction.array.shape);
    if (diagnosis->is_broadcastable)
        job->broadcast_shape = KNOWN_SHAPE(diagnosis->broadcast_shape);
    if (diagnosis->is_refused) {
        job->refusal_code = slice_from_string(error_code_get_name(diagnosis->refusal.error.code));
        job->refusal_message = slice_from_string(diagnosis->refusal.error.message);
        job->problem = slice_truncate_utf8(job->refusal_message, diagnosis->refusal.problem_size);
        job->required_adapters = diagnosis->refusal.needs;
    }
    if (diagnosis->has_values) {
        job->n = KNOWN_INTEGER((int64_t)diagnosis->n);
        job->paired = KNOWN_REAL(diagnosis->paired);
        job->all_pairs = KNOWN_REAL(diagnosis->all_pairs);
    }
    if (diagnosis->residuals)
        fill_row_results(job);
}

static bool diagnose_pair(struct call *call)
{
    struct diagnose_job *job = call->job;

    if (!pair_resolve(call, &job->pair))
        return false;
    struct metric_input input = pair_make_metric_input(&job->pair, 0);
    if (!metric_diagnose(&input, call->zone, &job->diagnosis, &call->failure.error))
        return false;
    fill_results(job);
    return true;
}

static void encode_residuals(msgpack_packer *packer, const void *value)
{
    const struct diagnosis *diagnosis = value;

    if (!diagnosis->residuals) {
        msgpack_pack_nil(packer);
        return;
    }
    msgpack_pack_array(packer, diagnosis->n);
    for (size_t i = 0; i < diagnosis->n; i++)
        encode_doubles(packer, diagnosis->residuals + i * diagnosis->n, diagnosis->n);
}

static void encode_findings(msgpack_packer *packer, const void *value)
{
    const struct diagnosis *diagnosis = value;

    msgpack_pack_array(packer, diagnosis->finding_count);
    for (size_t i = 0; i < diagnosis->finding_count; i++) {
        const struct finding *finding = &diagnosis->findings[i];
        const char *const members[][2] = {{"code", finding->code}, {"text", finding->text}};
        encode_string_map(packer, members, COUNT_OF(members));
    }
}

static const struct field diagnose_params[] = {PAIR_FIELDS(struct diagnose_job)};

static const struct field refusal_fields[] = {
    FIELD(struct diagnose_job, refusal_code, "code", NAME),
    FIELD(struct diagnose_job, refusal_message, "message", NOTE),
    FIELD(struct diagnose_job, problem, "problem", NOTE),
};

static const struct record refusal_record = {FIELDS(refusal_fields),
                                             GUARD(struct diagnose_job, refusal_code.size)};

static const struct field diagnose_result[] = {
    FIELD(struct diagnose_job, target_shape, "target_shape", SHAPE),
    FIELD(struct diagnose_job, pair.target.array.dtype, "target_dtype", DTYPE),
    FIELD(struct diagnose_job, prediction_shape, "prediction_shape", SHAPE),
    FIELD(struct diagnose_job, pair.prediction.array.dtype, "prediction_dtype", DTYPE),
    FIELD(struct diagnose_job, broadcast_shape, "broadcast_shape", SHAPE),
    COMPUTED("refusal", RECORD, .record = &refusal_record),
    FIELD(struct diagnose_job, required_adapters, "needs", ADAPTERS),
    FIELD(struct diagnose_job, n, "n", INTEGER),
    FIELD(struct diagnose_job, paired, "paired", REAL),
    FIELD(struct diagnose_job, all_pairs, "all_pairs", REAL),
    FIELD(struct diagnose_job, observations, "observations", IDS),
    FIELD(struct diagnose_job, diagnosis, "residuals", CUSTOM, .encode = encode_residuals),
    FIELD(struct diagnose_job, paired_gradient, "paired_gradient", REALS),
    FIELD(struct diagnose_job, all_pairs_gradient, "all_pairs_gradient", REALS),
    FIELD(struct diagnose_job, diagnosis, "findings", CUSTOM, .encode = encode_findings),
};

const struct handler diagnose_handler = {
    .job_size = sizeof(struct diagnose_job),
    .params = {FIELDS(diagnose_params)},
    .result = {FIELDS(diagnose_result)},
    .executor = EXECUTOR_COMPUTE,
    .prepare = diagnose_pair,
};
