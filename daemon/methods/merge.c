/* merge: computes one score from the results of several `part` calls. */
#include "daemon/base/buffer.h"
#include "daemon/methods/handler.h"
#include "daemon/methods/records.h"
#include "daemon/service/pair.h"

/* A result of `part`, as sent back by the client. */
struct part {
    struct slice id, sums;
    struct metric_selection metric;
    struct optional_integer n;
    struct ids ids;
    struct array_metadata target, prediction, weights;
    bool is_recorded; /* In this ledger, which has therefore verified it. */
};

struct merge_job {
    struct scoring scoring;
    struct list parts; /* Of struct part. */
    struct optional_integer n;
};

static int compare_part_ids(const void *a, const void *b)
{
    return slice_compare(((const struct part *)a)->id, ((const struct part *)b)->id);
}

/* Computes the fingerprint that identifies a retry, independent of the order of the parts. Refuses
 * duplicate parts. */
static bool compute_fingerprint(struct call *call, struct metric_refusal *refusal)
{
    struct merge_job *job = call->job;
    struct part *sorted = call_allocate(call, job->parts.count, sizeof *sorted);
    struct hasher hasher;

    if (!sorted)
        return fail_out_of_memory(&refusal->error);
    memcpy(sorted, job->parts.items, job->parts.count * sizeof *sorted);
    qsort(sorted, job->parts.count, sizeof *sorted, compare_part_ids);
    hasher_init(&hasher);
    for (const struct part *part = sorted; part < sorted + job->parts.count; part++) {
        if (part > sorted && slice_equals(part[-1].id, part->id)) {
            error_set(&refusal->error, ERROR_ID_MISMATCH,
                      "part \"%.*s\" occurs twice in parts, so its rows would be counted twice; "
                      "remove the duplicate",
                      SLICE_ARGS(part->id));
            refusal->redacted = refusal->error;
            return false;
        }
        hasher_update(&hasher, part->target.sha256.bytes, DIGEST_BYTES);
        hasher_update(&hasher, part->prediction.sha256.bytes, DIGEST_BYTES);
        hasher_update(&hasher, part->sums.bytes, part->sums.size);
    }
    job->scoring.common.fingerprint = hasher_finish(&hasher);
    return true;
}

static bool merge_sums(struct call *call, struct metric_refusal *refusal)
{
    struct merge_job *job = call->job;
    const struct part *parts = job->parts.items;
    struct metric_part *sums = call_allocate(call, job->parts.count, sizeof *sums);

    if (!sums)
        return fail_out_of_memory(&refusal->error);
    for (size_t i = 0; i < job->parts.count; i++)
        sums[i] = (struct metric_part){parts[i].sums, parts[i].ids};
    return metric_merge(&job->scoring.metric.contracts, sums, job->parts.count,
                        (uint64_t)job->n.value, call->zone, &job->scoring.result, refusal);
}

/* Fails with conflict if the part at `index` differs from its entry in the ledger. */
static bool verify_part(struct call *call, size_t index, const struct entry *recorded)
{
    const struct merge_job *job = call->job;
    const struct part *part = (const struct part *)job->parts.items + index;
    struct digest sums_sha256 = compute_sha256(part->sums.bytes, part->sums.size), ids_sha256;
    struct slice packed_ids;

    if (!pack_and_hash_ids(call, &part->ids, &packed_ids, &ids_sha256))
        return false;
    if (recorded->kind == ENTRY_PART && recorded->n.value == part->n.value &&
        digest_equals(&recorded->fingerprint, &sums_sha256) &&
        digest_equals(&recorded->ids_sha256, &ids_sha256) &&
        digest_equals(&recorded->target.sha256, &part->target.sha256) &&
        digest_equals(&recorded->prediction.sha256, &part->prediction.sha256) &&
        digest_equals(&recorded->weights.sha256, &part->weights.sha256))
        return true;
    call->failure.index = KNOWN_INTEGER((int64_t)index);
    return call_fail(call, ERROR_CONFLICT,
                     "part \"%.*s\" differs from this ledger's record of it; pass the result of "
                     "`part` unchanged",
                     SLICE_ARGS(part->id));
}

/* The merged shape and dtype are known only if all parts have the same, apart from the row count.
 */
static void merge_metadata(struct array_metadata *merged, const struct array_metadata *part,
                           bool is_first, int64_t row_count)
{
    struct optional_shape shape = part->shape;

    shape.value.axes[0] = row_count;
    if (is_first)
        *merged = (struct array_metadata){.shape = shape, .dtype = part->dtype};
    if (!shape_equals(&merged->shape.value, &shape.value))
        merged->shape.is_known = false;
    if (merged->dtype != part->dtype)
        merged->dtype = DTYPE_NONE;
}

/* The keys are sorted, as in all JSON that the ledger compares. `reported` is true for a part that
 * this ledger has not recorded, and so cannot verify. */
static void write_part_details(struct json_writer *writer, const struct part *part,
                               bool includes_weights)
{
    json_begin_object(writer);
    json_write_slice(json_write_key(writer, "id"), part->id);
    json_write_integer(json_write_key(writer, "n"), part->n.value);
    json_write_string(json_write_key(writer, "prediction_sha256"),
                      format_digest(&part->prediction.sha256).text);
    json_write_bool(json_write_key(writer, "reported"), !part->is_recorded);
    json_write_string(json_write_key(writer, "target_sha256"),
                      format_digest(&part->target.sha256).text);
    if (includes_weights)
        json_write_string(json_write_key(writer, "weights_sha256"),
                          format_digest(&part->weights.sha256).text);
    json_end_object(writer);
}

/* Stores the parts' details and digests in `entry`. */
static bool describe_parts(struct call *call, bool uses_weights, struct entry *entry)
{
    const struct merge_job *job = call->job;
    const struct part *parts = job->parts.items;
    char *digests = call_allocate(call, job->parts.count, 3 * DIGEST_BYTES), *end = digests;
    struct buffer details = {};
    struct json_writer writer = buffer_make_json_writer(&details);

    if (!digests)
        return false;
    json_begin_array(&writer);
    for (const struct part *part = parts; part < parts + job->parts.count; part++) {
        bool includes_weights = uses_weights && part->weights.sha256.is_known;
        end = mempcpy(end, part->target.sha256.bytes, DIGEST_BYTES);
        end = mempcpy(end, part->prediction.sha256.bytes, DIGEST_BYTES);
        if (includes_weights)
            end = mempcpy(end, part->weights.sha256.bytes, DIGEST_BYTES);
        write_part_details(&writer, part, includes_weights);
    }
    json_end_array(&writer);
    entry->details = buffer_move_to_zone(&details, call->zone);
    entry->part_digests = (struct slice){digests, (size_t)(end - digests)};
    return entry->details.bytes || call_fail_out_of_memory(call);
}

/* Removes the parts' weights from the evidence of each unweighted score. */
static bool omit_unused_weights(struct call *call)
{
    const struct scoring *scoring = &((const struct merge_job *)call->job)->scoring;
    struct artifact *artifacts = scoring->artifacts.items;
    struct entry unweighted = {};

    for (size_t i = 0; i < scoring->artifacts.count; i++) {
        if (scoring->metric.contracts.items[i].is_weighted)
            continue;
        if (!unweighted.details.bytes && !describe_parts(call, false, &unweighted))
            return false;
        artifacts[i].entry.details = unweighted.details;
        artifacts[i].entry.part_digests = unweighted.part_digests;
    }
    return true;
}

/* Verifies the recorded parts, and builds the evidence from all parts. A read transaction suffices,
 * because `part` replies after its commit and its entry is immutable. */
static bool build_evidence(struct call *call)
{
    struct merge_job *job = call->job;
    struct entry *common = &job->scoring.common;
    struct metric_result *result = &job->scoring.result;
    struct part *parts = job->parts.items;

    if (call_has_failed(call))
        return false;
    for (size_t i = 0; i < job->parts.count; i++) {
        struct part *part = &parts[i];
        struct entry recorded = {};
        part->is_recorded = ledger_find_by_id(
            call->transaction, part->id, ledger_reset_scratch_zone(call->transaction), &recorded);
        if (part->is_recorded && !verify_part(call, i, &recorded))
            return false;
        result->target_adapters |= recorded.target_adapters;
        result->prediction_adapters |= recorded.prediction_adapters;
        result->weights_adapters |= recorded.weights_adapters;
        merge_metadata(&common->target, &part->target, i == 0, job->n.value);
        merge_metadata(&common->prediction, &part->prediction, i == 0, job->n.value);
        merge_metadata(&common->weights, &part->weights, i == 0, job->n.value);
    }
    return describe_parts(call, true, common);
}

static bool prepare_merge(struct call *call)
{
    struct merge_job *job = call->job;
    struct scoring *scoring = &job->scoring;
    const struct part *parts = job->parts.items;
    struct metric_refusal refusal = {};

    if (scoring->metric.contracts.count == 0 && job->parts.count > 0)
        scoring->metric = parts[0].metric;
    if (!scoring_begin(call, scoring))
        return false;
    bool is_accepted = compute_fingerprint(call, &refusal) && merge_sums(call, &refusal);
    return call_read(call, build_evidence) &&
           scoring_build_artifacts(call, scoring, is_accepted ? nullptr : &refusal) &&
           (!is_accepted || omit_unused_weights(call));
}

static bool write_merge(struct call *call)
{
    struct merge_job *job = call->job;

    return scoring_append_artifacts(call, &job->scoring);
}

static void encode_merge(msgpack_packer *packer, const void *job)
{
    encode_scoring(packer, &((const struct merge_job *)job)->scoring);
}

static const struct field part_evidence_fields[] = {
    FIELD(struct part, target.shape, "target_shape", SHAPE),
    FIELD(struct part, target.dtype, "target_dtype", DTYPE),
    FIELD(struct part, target.sha256, "target_sha256", DIGEST, .is_required = true),
    FIELD(struct part, prediction.shape, "prediction_shape", SHAPE),
    FIELD(struct part, prediction.dtype, "prediction_dtype", DTYPE),
    FIELD(struct part, prediction.sha256, "prediction_sha256", DIGEST, .is_required = true),
    FIELD(struct part, weights.shape, "weights_shape", SHAPE),
    FIELD(struct part, weights.dtype, "weights_dtype", DTYPE),
    FIELD(struct part, weights.sha256, "weights_sha256", DIGEST),
};

static const struct record part_evidence_record = {FIELDS(part_evidence_fields),
                                                   .ignores_unknown_keys = true};

static const struct field part_fields[] = {
    FIELD(struct part, id, "id", NAME, .is_required = true),
    FIELD(struct part, metric, "metric", CONTRACTS, .is_required = true),
    FIELD(struct part, n, "n", INTEGER, .is_required = true),
    FIELD(struct part, sums, "sums", BYTES, .is_required = true),
    FIELD(struct part, ids, "ids", IDS),
    COMPUTED("evidence", RECORD, .record = &part_evidence_record, .is_required = true),
};

static const struct field merge_params[] = {
    FIELD(struct merge_job, parts, "parts", RECORD_LIST(struct part, part_fields),
          .count_max = BATCH_ITEMS_MAX, .is_required = true),
    FIELD(struct merge_job, n, "n", INTEGER, .is_required = true),
    SCORING_FIELDS(struct merge_job),
    FIELD(struct merge_job, scoring.common.supersedes, "supersedes", NAME),
};

const struct handler merge_handler = {
    .job_size = sizeof(struct merge_job),
    .params = {FIELDS(merge_params)},
    .encode = encode_merge,
    .executor = EXECUTOR_QUERY,
    .prepare = prepare_merge,
    .write = write_merge,
    .records_refusals = true,
};
