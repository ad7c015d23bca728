/* version.add and version.list: the registry of metric versions, and whether each is affected by
 * broadcasting. */
#include "daemon/methods/handler.h"
#include "daemon/methods/records.h"
#include "daemon/service/reclassify.h"
#include "schema/adapter.h"

/* version.add */

struct add_job {
    struct list names; /* Of struct slice. */
    bool is_affected;
    unsigned accepted_adapters;
    struct slice note;

    int64_t added_count, updated_count, unchanged_count;
    struct reason_counts counts;
};

/* Appends `name` to `changed_names` unless it is already registered with the same parameters. */
static bool register_version(struct call *call, struct slice name, struct list *changed_names)
{
    struct add_job *job = call->job;
    struct entry entry = {
        .kind = ENTRY_VERSION,
        .created_by = call->caller->name,
        .name = name,
        .is_affected = job->is_affected,
        .adapt = job->accepted_adapters,
        .note = job->note,
    };
    struct entry existing;
    bool is_registered =
        ledger_find_by_name(call->transaction, ENTRY_VERSION, name,
                            ledger_reset_scratch_zone(call->transaction), &existing);

    if (!is_registered && memmem(name.bytes, name.size, "..", 2))
        return call_reject(call, "names",
                           "\"%.*s\" looks like a range, but a version is one name; list its "
                           "commits, or use `pairscore version add --git`",
                           SLICE_ARGS(name));
    if (is_registered && entry_is_same_request(&existing, &entry)) {
        job->unchanged_count++;
        return true;
    }
    if (is_registered && slice_trim(job->note).size == 0)
        return call_fail(call, ERROR_CONFLICT,
                         "version \"%.*s\" is already registered as %s%s%s; specify a note that "
                         "explains the change",
                         SLICE_ARGS(name), existing.is_affected ? "affected" : "unaffected",
                         existing.adapt ? ", accepting " : "",
                         format_adapters(existing.adapt).text);
    job->updated_count += is_registered;
    job->added_count += !is_registered;
    ledger_append_or_fail(call->transaction, &entry);

    struct slice *item = call_append_item(call, changed_names, sizeof *item);
    if (!item)
        return false;
    *item = name;
    return true;
}

/* Reclassifies in the same commit, so that no score passes the gate with a stale status. */
static bool add_versions(struct call *call)
{
    struct add_job *job = call->job;
    const struct slice *names = job->names.items;
    struct list changed_names = {};
    int64_t previous_head_seq = ledger_get_head(call->transaction).seq;

    if (job->accepted_adapters & ADAPTER_ALIGN)
        return call_reject(call, "accept", "a version can accept only column and widen");
    if (job->names.count == 0)
        return call_reject(call, "names", "names is empty; specify at least one version");
    for (size_t i = 0; i < job->names.count; i++)
        if (!register_version(call, names[i], &changed_names))
            return false;

    struct classifier classifier = {
        .call = call,
        .counts = &job->counts,
        .note = job->note.bytes ? job->note : slice_from_string("its version was registered"),
    };
    reclassify_versions(&classifier, changed_names.items, changed_names.count, previous_head_seq);
    return true;
}

static const struct field add_params[] = {
    FIELD(struct add_job, names, "names", NAME_LIST, .is_required = true),
    FIELD(struct add_job, is_affected, "affected", BOOL, .is_required = true),
    FIELD(struct add_job, accepted_adapters, "accept", ADAPTERS),
    FIELD(struct add_job, note, "note", NOTE),
};

static const struct field add_result[] = {
    FIELD(struct add_job, added_count, "added", COUNT),
    FIELD(struct add_job, updated_count, "updated", COUNT),
    FIELD(struct add_job, unchanged_count, "unchanged", COUNT),
    RECLASSIFICATION_FIELDS(struct add_job),
};

const struct handler version_add_handler = {
    .job_size = sizeof(struct add_job),
    .params = {FIELDS(add_params)},
    .result = {FIELDS(add_result)},
    .executor = EXECUTOR_COMPUTE,
    .write = add_versions,
};

/* version.list */

struct list_job {
    struct list versions; /* Of struct entry. */
};

static bool list_versions(struct call *call)
{
    struct list_job *job = call->job;
    struct entry version = {};

    while (ledger_find_next_name(call->transaction, ENTRY_VERSION, version.name, call->zone,
                                 &version)) {
        struct entry *item = call_append_item(call, &job->versions, sizeof *item);
        if (!item)
            return false;
        *item = version;
    }
    return true;
}

static const struct field list_result[] = {
    FIELD(struct list_job, versions, "versions", LIST,
          .item = ITEM(struct entry, RECORD, .record = &version_record)),
};

const struct handler version_list_handler = {
    .job_size = sizeof(struct list_job),
    .result = {FIELDS(list_result)},
    .executor = EXECUTOR_QUERY,
    .read = list_versions,
};
