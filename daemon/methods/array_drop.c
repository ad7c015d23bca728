/* array.drop: erases stored values, and reclassifies the imports that retained them. Values that
 * another name or artifact references are erased only with `force`. */
#include "daemon/ledger/values.h"
#include "daemon/methods/handler.h"
#include "daemon/methods/records.h"
#include "daemon/service/named_array.h"
#include "daemon/service/reclassify.h"
#include "daemon/service/references.h"

/* What a drop does with values that have other references. */
enum shared_policy {
    SHARED_SKIP,
    SHARED_REFUSE,
    SHARED_ERASE,
};

struct referenced_values {
    struct digest sha256;
    struct references references;
};

struct drop_job {
    struct slice name, id, reason;
    struct digest sha256;
    bool is_forced, is_dry_run;

    int64_t selected_seq; /* Of the array or artifact, or 0 for a digest. */

    struct list dropped, shared; /* Of struct digest. */
    struct list referenced;      /* Of struct referenced_values. */
    int64_t erased_bytes;
    struct reason_counts counts;
};

static bool contains_digest(const struct list *list, const struct digest *digest)
{
    for (size_t i = 0; i < list->count; i++)
        if (digest_equals((const struct digest *)list->items + i, digest))
            return true;
    return false;
}

static bool append_digest(struct call *call, struct list *list, const struct digest *digest)
{
    struct digest *item = call_append_item(call, list, sizeof *item);

    if (item)
        *item = *digest;
    return item;
}

static bool fail_referenced(struct call *call, const struct referenced_values *values)
{
    error_set(&call->failure.error, ERROR_CONFLICT,
              "the values with sha256 %s are still needed, so nothing was dropped; to erase them "
              "for all, pass force (--force). They are retained by ",
              format_digest(&values->sha256).text);
    references_append_to_message(&values->references, &call->failure.error);
    return false;
}

static bool drop_digest(struct call *call, const struct digest *digest, enum shared_policy policy)
{
    struct drop_job *job = call->job;
    struct referenced_values values = {.sha256 = *digest};

    if (!digest->is_known || contains_digest(&job->dropped, digest) ||
        contains_digest(&job->shared, digest))
        return true;
    int64_t size = values_get_size(call->transaction, digest);
    if (size >= 0 && !references_find(call, digest, job->selected_seq, &values.references))
        return false;
    if (references_count(&values.references) > 0) {
        if (policy == SHARED_REFUSE)
            return fail_referenced(call, &values);
        struct referenced_values *item = call_append_item(call, &job->referenced, sizeof *item);
        if (!item)
            return false;
        *item = values;
        if (policy == SHARED_SKIP)
            return append_digest(call, &job->shared, digest);
    }

    bool had_chunks = !job->is_dry_run && values_erase_chunks(call->transaction, digest);
    if (size < 0 && !had_chunks)
        return true;
    values_record_drop(call->transaction, digest, call->caller->name, job->reason);
    job->erased_bytes += size > 0 ? size : 0;
    return append_digest(call, &job->dropped, digest);
}

static bool drop_retained_digests(struct call *call, const struct entry *entry,
                                  enum shared_policy policy)
{
    struct digest retained[RETAINED_DIGEST_COUNT];

    entry_get_retained_digests(entry, retained);
    for (size_t i = 0; i < RETAINED_DIGEST_COUNT; i++)
        if (!drop_digest(call, &retained[i], policy))
            return false;
    return true;
}

/* Also drops the arrays that amendments replaced, but never by force. */
static bool drop_by_id(struct call *call)
{
    struct drop_job *job = call->job;
    struct entry artifact, event;

    if (!artifact_find(call, job->id, call->zone, &artifact))
        return false;
    job->selected_seq = artifact.seq;
    bool has_retained = artifact.group_scores_sha256.is_known;
    if (!drop_digest(call, &artifact.group_scores_sha256, SHARED_SKIP) ||
        !drop_retained_digests(call, &artifact, job->is_forced ? SHARED_ERASE : SHARED_SKIP))
        return false;
    if (job->shared.count > 0)
        references_release_artifact(call, &artifact, job->reason);

    bool is_found = ledger_find_by_seq(call->transaction, artifact.seq, call->zone, &event);
    while (is_found) {
        has_retained |= entry_retains_values(&event);
        if (!drop_retained_digests(call, &event, SHARED_SKIP))
            return false;
        is_found = ledger_find_next_decision(call->transaction, artifact.seq, event.seq, call->zone,
                                             &event);
    }
    return has_retained ||
           call_fail(call, ERROR_NOT_FOUND, "\"%.*s\" retains no values, so there are none to drop",
                     SLICE_ARGS(job->id));
}

static bool drop_selection(struct call *call)
{
    struct drop_job *job = call->job;
    enum shared_policy policy = job->is_forced ? SHARED_ERASE : SHARED_REFUSE;
    struct entry array;

    if (!!job->name.bytes + !!job->id.bytes + job->sha256.is_known != 1)
        return call_reject(call, "name", "specify exactly one of name, sha256 and id");
    if (job->id.bytes)
        return drop_by_id(call);
    if (job->name.bytes) {
        if (!named_array_find(call, job->name, &array))
            return false;
        job->selected_seq = array.seq;
        return drop_digest(call, &array.target.sha256, policy) &&
               drop_digest(call, &array.ids_sha256, SHARED_SKIP);
    }
    if (values_get_size(call->transaction, &job->sha256) < 0 &&
        !values_were_erased_since(call->transaction, &job->sha256, 0))
        return call_fail(call, ERROR_NOT_FOUND,
                         "no values with sha256 %s were ever retained; check the digest",
                         format_digest(&job->sha256).text);
    return drop_digest(call, &job->sha256, policy);
}

static bool drop_values(struct call *call)
{
    struct drop_job *job = call->job;
    struct classifier classifier = {
        .call = call, .counts = &job->counts, .note = slice_from_string("its values were dropped")};

    if (!drop_selection(call))
        return false;
    struct slice *terms = call_allocate(call, job->dropped.count, sizeof *terms);
    if (!terms)
        return false;
    for (size_t i = 0; i < job->dropped.count; i++)
        terms[i] = digest_get_bytes((const struct digest *)job->dropped.items + i);
    reclassify_matching_imports(&classifier,
                                &(struct search_condition){TERM_DIGEST, terms, job->dropped.count});
    /* A dry run fails without an error, which rolls back its entries and returns the result. */
    return !job->is_dry_run;
}

static bool clear_array_cache(struct call *call)
{
    array_cache_clear(&call->service->arrays);
    return true;
}

static const struct field drop_params[] = {
    FIELD(struct drop_job, name, "name", NAME),
    FIELD(struct drop_job, sha256, "sha256", DIGEST),
    FIELD(struct drop_job, id, "id", NAME),
    FIELD(struct drop_job, reason, "reason", NOTE),
    FIELD(struct drop_job, is_forced, "force", BOOL),
    FIELD(struct drop_job, is_dry_run, "dry_run", BOOL),
};

static const struct field referenced_values_fields[] = {
    FIELD(struct referenced_values, sha256, "sha256", DIGEST),
    FIELD(struct referenced_values, references.names, "names", NAME_LIST),
    FIELD(struct referenced_values, references.ids, "ids", NAME_LIST),
    FIELD(struct referenced_values, references.has_more, "more", BOOL),
};

static const struct field drop_result[] = {
    FIELD(struct drop_job, dropped, "dropped", LIST, .item = ITEM(struct digest, DIGEST)),
    FIELD(struct drop_job, shared, "shared", LIST, .item = ITEM(struct digest, DIGEST)),
    FIELD(struct drop_job, referenced, "references",
          RECORD_LIST(struct referenced_values, referenced_values_fields)),
    FIELD(struct drop_job, erased_bytes, "bytes", COUNT),
    RECLASSIFICATION_FIELDS(struct drop_job),
};

const struct handler array_drop_handler = {
    .job_size = sizeof(struct drop_job),
    .params = {FIELDS(drop_params)},
    .result = {FIELDS(drop_result)},
    .executor = EXECUTOR_COMPUTE,
    .write = drop_values,
    .finish = clear_array_cache,
};
