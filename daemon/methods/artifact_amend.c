/* artifact.amend and artifact.retract: correct the facts of an import, or withdraw a score. Both
 * append entries and modify none. */
#include "daemon/base/buffer.h"
#include "daemon/base/labels.h"
#include "daemon/methods/handler.h"
#include "daemon/methods/records.h"
#include "daemon/service/import.h"
#include "daemon/service/reclassify.h"

/* The state of one artifact that `prepare` read, and the state that it computed from it. */
struct amendment {
    struct slice id;
    struct entry before;
    bool was_dropped;
    struct import after;
};

struct amend_job {
    struct slice id, reason;
    struct list ids;    /* Of struct slice. Distinct after select_ids, which also adds `id`. */
    struct patch patch; /* Of struct import. */

    struct amendment *amendments, *amendment; /* One for each id, and the current one. */
    msgpack_zone *scratch;                    /* Cleared after each id, during `prepare`. */

    struct artifact artifact; /* The last one corrected. */
    int64_t artifact_count;
    struct reason_counts counts;
};

static int compare_ids(const void *a, const void *b)
{
    return slice_compare(*(const struct slice *)a, *(const struct slice *)b);
}

static bool select_ids(struct call *call)
{
    struct amend_job *job = call->job;

    if (job->id.bytes ? job->ids.items != nullptr : job->ids.count == 0)
        return call_reject(call, "id", "specify either id, or ids with at least one id");
    if (slice_trim(job->reason).size == 0)
        return call_reject(call, "reason",
                           "reason is blank; specify an explanation for the history");
    if (job->id.bytes) {
        job->ids = (struct list){&job->id, 1};
        return true;
    }

    struct slice *ids = job->ids.items;
    size_t distinct_count = 1;
    qsort(ids, job->ids.count, sizeof *ids, compare_ids);
    for (size_t i = 1; i < job->ids.count; i++)
        if (!slice_equals(ids[i], ids[distinct_count - 1]))
            ids[distinct_count++] = ids[i];
    job->ids.count = distinct_count;
    job->artifact_count = (int64_t)distinct_count;
    return true;
}

static void encode_result(msgpack_packer *packer, const void *context)
{
    static const struct field count_fields[] = {RECLASSIFICATION_FIELDS(struct amend_job)};
    static const struct field list_fields[] = {
        FIELD(struct amend_job, artifact_count, "count", COUNT)};
    const struct amend_job *job = context;

    if (job->id.bytes)
        encode_merged_records(packer, &artifact_record, &job->artifact, RECORD_OF(count_fields),
                              job);
    else
        encode_merged_records(packer, RECORD_OF(list_fields), job, RECORD_OF(count_fields), job);
}

/* artifact.amend */

/* Whether the patch includes any field within `member` of struct import. */
#define IS_PATCHED(job, member)                                          \
    patch_overlaps_range(&(job)->patch, offsetof(struct import, member), \
                         MEMBER_SIZE(struct import, member))

static bool check_amendable(struct call *call, const struct entry *artifact)
{
    if (artifact->kind != ENTRY_IMPORT)
        return call_fail(call, ERROR_CONFLICT,
                         "\"%.*s\" was scored by this daemon, and only an import can be amended; "
                         "retract or supersede it instead",
                         SLICE_ARGS(artifact->id));
    return artifact->reason != REASON_RETRACTED ||
           call_fail(call, ERROR_CONFLICT,
                     "\"%.*s\" is permanently retracted; import the correct score under another id",
                     SLICE_ARGS(artifact->id));
}

static bool needs_assessment(const struct amend_job *job)
{
    return IS_PATCHED(job, pair) ||
           ((IS_PATCHED(job, entry.metric) || IS_PATCHED(job, entry.batch_size)) &&
            job->amendment->before.retained_at_seq);
}

/* Otherwise the pair is already stored, and need not stay in memory once it has been scored. */
static bool needs_storing(const struct amend_job *job)
{
    return needs_assessment(job) && (IS_PATCHED(job, pair) || job->amendment->was_dropped);
}

/* If the pair must be scored again, also loads the retained arrays that the patch does not replace.
 */
static bool read_current_state(struct call *call)
{
    struct amend_job *job = call->job;

    if (!artifact_find_scored(call, job->amendment->id, &job->amendment->before) ||
        !check_amendable(call, &job->amendment->before))
        return false;
    job->amendment->was_dropped = pair_was_dropped(call->transaction, &job->amendment->before);
    if (!needs_assessment(job))
        return true;

    struct entry unpatched = job->amendment->before;
    unpatched.retained_target.sha256.is_known &= !IS_PATCHED(job, pair.target);
    unpatched.retained_prediction.sha256.is_known &= !IS_PATCHED(job, pair.prediction);
    unpatched.weights.sha256.is_known &= !IS_PATCHED(job, pair.weights);
    unpatched.ids_sha256.is_known &= !IS_PATCHED(job, pair.target_ids);
    unpatched.prediction_ids_sha256.is_known &= !IS_PATCHED(job, pair.prediction_ids);
    return pair_load(call, &unpatched, needs_storing(job) ? call->zone : job->scratch,
                     &job->amendment->after.pair);
}

/* Copies the fields of `patch` into `import`, and stores a JSON list of their names in `details`.
 */
static bool apply_patch(struct call *call, const struct patch *patch, struct import *import)
{
    struct buffer names = {};
    struct json_writer writer = buffer_make_json_writer(&names);

    json_begin_array(&writer);
    for (size_t i = 0; i < patch->record->count; i++) {
        const struct field *field = &patch->record->fields[i];
        if (patch->field_mask >> i & 1) {
            memcpy(field_get_address(field, import), field_get_address(field, patch->values),
                   field->size);
            json_write_string(&writer, field->name);
        }
    }
    json_end_array(&writer);
    import->entry.details = buffer_move_to_zone(&names, call->zone);
    return import->entry.details.bytes || call_fail_out_of_memory(call);
}

static bool merge_labels(struct call *call, struct slice existing, struct slice *labels)
{
    if (!labels_merge(existing, *labels, call->zone, labels))
        return call_fail_out_of_memory(call);
    return labels_count(*labels) <= LABELS_MAX ||
           call_fail(call, ERROR_TOO_LARGE, "an artifact may have at most %d labels", LABELS_MAX);
}

/* Granted trust applies to specific values, so it ends when they are replaced. */
static enum trust compute_amended_trust(const struct amend_job *job)
{
    const struct entry *before = &job->amendment->before;
    bool is_same_pair = entry_has_same_pair(before, &job->amendment->after.entry);

    if (IS_PATCHED(job, is_trusted))
        return job->amendment->after.is_trusted ? TRUST_GRANTED : TRUST_REVOKED;
    return before->trust == TRUST_GRANTED && !is_same_pair ? TRUST_BY_DIGESTS : before->trust;
}

/* Retained ids and weights describe the row order of the arrays that they were retained with. */
static bool check_row_order(struct call *call, const struct amend_job *job)
{
    const struct entry *before = &job->amendment->before, *after = &job->amendment->after.entry;
    bool was_aligned = !digest_equals(&before->ids_sha256, &before->prediction_ids_sha256);

    if (was_aligned && !IS_PATCHED(job, pair.target_ids) && after->ids_sha256.is_known &&
        !array_metadata_has_same_values(&before->retained_target, &after->retained_target))
        return call_reject(call, "target_ids",
                           "the retained ids may not be in the order of the new target; also set "
                           "target_ids, or remove the ids of both arrays");
    if (was_aligned && !IS_PATCHED(job, pair.prediction_ids) &&
        after->prediction_ids_sha256.is_known &&
        !array_metadata_has_same_values(&before->retained_prediction, &after->retained_prediction))
        return call_reject(call, "prediction_ids",
                           "the retained ids may not be in the order of the new prediction; also "
                           "set prediction_ids, or remove the ids of both arrays");
    if (after->weights.sha256.is_known && !IS_PATCHED(job, pair.weights) &&
        before->ids_sha256.is_known && after->ids_sha256.is_known &&
        !digest_equals(&before->ids_sha256, &after->ids_sha256) &&
        !array_metadata_has_same_values(&before->retained_target, &after->retained_target))
        return call_reject(call, "weights",
                           "the retained weights are in the order of the previous target; also set "
                           "weights");
    return true;
}

static bool prepare_amendment(struct call *call)
{
    struct amend_job *job = call->job;
    struct entry *after = &job->amendment->after.entry;

    if (!call_read(call, read_current_state))
        return false;

    *after = job->amendment->before;
    after->target_from_text &= !IS_PATCHED(job, pair.target);
    after->prediction_from_text &= !IS_PATCHED(job, pair.prediction);
    if (!apply_patch(call, &job->patch, &job->amendment->after) ||
        !import_validate_facts(call, after))
        return false;
    if (IS_PATCHED(job, entry.labels) && job->amendment->before.labels.bytes &&
        after->labels.bytes && !merge_labels(call, job->amendment->before.labels, &after->labels))
        return false;
    if (needs_assessment(job) &&
        (!import_assess_pair(call, &job->amendment->after) || !check_row_order(call, job)))
        return false;
    after->trust = compute_amended_trust(job);
    return true;
}

static bool prepare_amendments(struct call *call)
{
    struct amend_job *job = call->job;
    msgpack_zone scratch;

    if (IS_PATCHED(job, entry.id) || IS_PATCHED(job, entry.score))
        return call_reject(
            call, IS_PATCHED(job, entry.id) ? "id" : "score",
            "id and score cannot be amended; retract the artifact and import another");
    if (!job->patch.field_mask)
        return call_reject(call, "set", "set is empty; specify the facts to correct");
    if (!select_ids(call) ||
        !(job->amendments = call_allocate(call, job->ids.count, sizeof *job->amendments)))
        return false;
    if (!msgpack_zone_init(&scratch, MSGPACK_ZONE_CHUNK_SIZE))
        return call_fail_out_of_memory(call);

    job->scratch = &scratch;
    bool succeeded = true;
    for (size_t i = 0; succeeded && i < job->ids.count; i++) {
        job->amendment = &job->amendments[i];
        job->amendment->id = ((const struct slice *)job->ids.items)[i];
        succeeded = prepare_amendment(call);
        if (!needs_storing(job))
            job->amendment->after.pair = (struct pair){};
        succeeded = succeeded &&
                    pair_upload(call, &job->amendment->after.pair, &job->amendment->after.entry);
        msgpack_zone_clear(&scratch);
    }
    msgpack_zone_destroy(&scratch);
    job->scratch = nullptr;
    return succeeded;
}

static void append_amendment(struct call *call, struct classifier *classifier,
                             const struct entry *current)
{
    struct amend_job *job = call->job;
    struct entry *amendment = &job->amendment->after.entry;

    if (needs_storing(job)) {
        amendment->retained_at_seq =
            entry_retains_values(amendment) ? ledger_get_head(call->transaction).seq : 0;
        pair_store(call, &job->amendment->after.pair, amendment);
    }
    amendment->kind = ENTRY_AMENDMENT;
    amendment->id = (struct slice){};
    amendment->subject_seq = current->seq;
    amendment->created_by = call->caller->name;
    amendment->note = job->reason;
    amendment->rules = rules_get_name(RULES_REVISION);
    amendment->reason = classify_import(classifier, amendment, call->zone);
    job->counts.changed_count += amendment->reason != current->reason;
    ledger_append_or_fail(call->transaction, amendment);
}

/* A replacement must have the metric of the score that it replaces. */
static bool check_lineage_metric(struct call *call, const struct entry *current,
                                 struct slice metric)
{
    if (slice_equals(metric, current->metric))
        return true;

    struct entry latest = artifact_find_latest(call->transaction, current, call->zone);
    return latest.seq == current->seq || slice_equals(metric, latest.metric) ||
           call_fail(call, ERROR_CONFLICT,
                     "\"%.*s\" is superseded by \"%.*s\", whose metric is %.*s, so its metric "
                     "cannot become %.*s; "
                     "retract it, and import it under another id",
                     SLICE_ARGS(current->id), SLICE_ARGS(latest.id), SLICE_ARGS(latest.metric),
                     SLICE_ARGS(metric));
}

/* Whether trusted=false is new for the current pair, although `trust` may not change. */
static bool disowns_pair(struct call *call, const struct entry *current)
{
    const struct amend_job *job = call->job;

    return IS_PATCHED(job, is_trusted) && !job->amendment->after.is_trusted &&
           !load_import_facts(call->transaction, current, call->zone).is_pair_disowned;
}

static bool write_amendment(struct call *call, struct classifier *classifier)
{
    struct amend_job *job = call->job;
    struct entry *current = &job->artifact.entry;

    if (!artifact_find(call, job->amendment->id, call->zone, current) ||
        !check_amendable(call, current) ||
        !pair_check_storable(call, &job->amendment->after.pair) ||
        !check_lineage_metric(call, current, job->amendment->after.entry.metric))
        return false;
    if (current->amendment_seq != job->amendment->before.amendment_seq ||
        pair_was_dropped(call->transaction, current) != job->amendment->was_dropped)
        return call_fail(
            call, ERROR_CONFLICT,
            "\"%.*s\" was modified by a concurrent call; review it, and amend it again",
            SLICE_ARGS(job->amendment->id));

    bool restores_values = job->amendment->was_dropped && needs_assessment(job);
    if (restores_values || disowns_pair(call, current) ||
        !entry_is_same_request(current, &job->amendment->after.entry))
        append_amendment(call, classifier, current);
    if (!artifact_find(call, job->amendment->id, call->zone, current))
        return false;
    reclassify_import(classifier, current, call->zone);
    return true;
}

static bool write_amendments(struct call *call)
{
    struct amend_job *job = call->job;
    struct classifier classifier = {.call = call, .counts = &job->counts, .note = job->reason};

    for (job->amendment = job->amendments; job->amendment < job->amendments + job->ids.count;
         job->amendment++)
        if (!write_amendment(call, &classifier))
            return false;
    return artifact_load_lineage(call, &job->artifact);
}

static const struct field amend_params[] = {
    FIELD(struct amend_job, id, "id", NAME),
    FIELD(struct amend_job, ids, "ids", NAME_LIST),
    FIELD(struct amend_job, reason, "reason", NOTE, .is_required = true),
    FIELD(struct amend_job, patch, "set", PATCH,
          .item = ITEM(struct import, RECORD, .record = &import_record), .is_required = true),
};

const struct handler artifact_amend_handler = {
    .job_size = sizeof(struct amend_job),
    .params = {FIELDS(amend_params)},
    .encode = encode_result,
    .executor = EXECUTOR_LONG,
    .prepare = prepare_amendments,
    .write = write_amendments,
};

/* artifact.retract */

static bool write_retractions(struct call *call)
{
    struct amend_job *job = call->job;
    struct entry *artifact = &job->artifact.entry;
    struct classifier classifier = {.call = call, .counts = &job->counts, .note = job->reason};

    for (size_t i = 0; i < job->ids.count; i++) {
        if (!artifact_find_scored(call, ((const struct slice *)job->ids.items)[i], artifact))
            return false;
        if (artifact->reason != REASON_RETRACTED)
            append_decision(&classifier, ENTRY_RETRACTION, artifact, REASON_RETRACTED);
        if (artifact->kind == ENTRY_IMPORT)
            reclassify_import(&classifier, artifact, call->zone);
        else
            job->counts.by_reason[REASON_RETRACTED]++;
    }
    return artifact_load_lineage(call, &job->artifact);
}

static const struct field retract_params[] = {
    FIELD(struct amend_job, id, "id", NAME),
    FIELD(struct amend_job, ids, "ids", NAME_LIST),
    FIELD(struct amend_job, reason, "reason", NOTE, .is_required = true),
};

const struct handler artifact_retract_handler = {
    .job_size = sizeof(struct amend_job),
    .params = {FIELDS(retract_params)},
    .encode = encode_result,
    .executor = EXECUTOR_COMPUTE,
    .prepare = select_ids,
    .write = write_retractions,
};
