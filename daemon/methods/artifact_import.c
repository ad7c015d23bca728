/* artifact.import: records and classifies historical scores, atomically. */
#include "daemon/methods/handler.h"
#include "daemon/methods/records.h"
#include "daemon/service/import.h"
#include "daemon/service/reclassify.h"

struct import_job {
    struct list imports; /* Of struct import. */
    bool is_dry_run;

    int64_t imported_count, unchanged_count;
    struct reason_counts counts;
};

/* Adds the index of `import` to the call's failure. Always returns false. */
static bool set_error_index(struct call *call, const struct import *import)
{
    const struct import_job *job = call->job;

    call->failure.index = KNOWN_INTEGER(import - (const struct import *)job->imports.items);
    return false;
}

/* Orders by id, then by index in the request. */
static int compare_imports(const void *left, const void *right)
{
    const struct import *a = *(const struct import *const *)left;
    const struct import *b = *(const struct import *const *)right;
    int order = slice_compare(a->entry.id, b->entry.id);

    return order ? order : (a > b) - (a < b);
}

/* Fails with conflict if two imports have the same id and different facts. */
static bool mark_duplicates(struct call *call, struct import *imports, size_t count)
{
    struct import **sorted = call_allocate(call, count, sizeof(struct import *));

    if (!sorted)
        return false;
    for (size_t i = 0; i < count; i++)
        sorted[i] = &imports[i];
    qsort(sorted, count, sizeof(struct import *), compare_imports);
    for (size_t i = 1; i < count; i++) {
        if (!slice_equals(sorted[i - 1]->entry.id, sorted[i]->entry.id))
            continue;
        if (!entry_is_same_request(&sorted[i - 1]->entry, &sorted[i]->entry)) {
            artifact_fail_id_conflict(call, sorted[i]->entry.id);
            return set_error_index(call, sorted[i]);
        }
        sorted[i]->duplicate_of = sorted[i - 1];
    }
    return true;
}

static bool fail_with_conflict(struct call *call, const struct entry *existing,
                               const struct entry *entry)
{
    artifact_fail_id_conflict(call, entry->id);
    if (existing->labels.size > entry->labels.size)
        error_append(&call->failure.error,
                     ". Its labels differ: if it has batch_size, key or by_position as a label, "
                     "prefix the name of that manifest column with \"label.\"");
    return false;
}

static bool apply_import(struct call *call, struct classifier *classifier, struct import *import)
{
    struct import_job *job = call->job;
    msgpack_zone *scratch = ledger_reset_scratch_zone(call->transaction);
    struct entry *entry = &import->entry, existing;

    if (import->duplicate_of) {
        entry->reason = import->duplicate_of->entry.reason;
        job->unchanged_count++;
        return true;
    }
    if (ledger_find_by_id(call->transaction, entry->id, scratch, &existing)) {
        if (!entry_is_same_request(&existing, entry))
            return fail_with_conflict(call, &existing, entry);
        ledger_resolve_artifact(call->transaction, scratch, &existing);
        entry->reason = existing.reason;
        job->unchanged_count++;
        return true;
    }
    if (!pair_check_storable(call, &import->pair))
        return false;
    if (entry_retains_values(entry))
        entry->retained_at_seq = ledger_get_head(call->transaction).seq;
    entry->reason = classify_import(classifier, entry, scratch);
    job->imported_count++;
    if (!job->is_dry_run) {
        pair_store(call, &import->pair, entry);
        ledger_append_or_fail(call->transaction, entry);
    }
    return true;
}

/* A dry run calls this in a read transaction. */
static bool apply_imports(struct call *call)
{
    struct import_job *job = call->job;
    struct import *imports = job->imports.items;
    struct classifier classifier = {.call = call};

    for (struct import *import = imports; import < imports + job->imports.count; import++) {
        if (!apply_import(call, &classifier, import))
            return set_error_index(call, import);
        import->entry.status = reason_get_status(import->entry.reason);
        job->counts.by_reason[import->entry.reason]++;
    }
    return true;
}

static bool prepare_imports(struct call *call)
{
    struct import_job *job = call->job;
    struct import *imports = job->imports.items;

    for (struct import *import = imports; import < imports + job->imports.count; import++) {
        import->entry.kind = ENTRY_IMPORT;
        import->entry.created_by = call->caller->name;
        import->entry.rules = rules_get_name(RULES_REVISION);
        import->entry.trust = import->is_trusted ? TRUST_GRANTED : TRUST_BY_DIGESTS;
        if (!import_validate_facts(call, &import->entry) || !import_assess_pair(call, import) ||
            (!job->is_dry_run && !pair_upload(call, &import->pair, &import->entry)))
            return set_error_index(call, import);
    }
    call->is_completed = job->is_dry_run;
    return mark_duplicates(call, imports, job->imports.count) &&
           (!job->is_dry_run || call_read(call, apply_imports));
}

static const struct field import_params[] = {
    FIELD(struct import_job, imports, "artifacts", LIST,
          .item = ITEM(struct import, RECORD, .record = &import_record),
          .count_max = BATCH_ITEMS_MAX, .is_required = true),
    FIELD(struct import_job, is_dry_run, "dry_run", BOOL),
};

static const struct field classification_fields[] = {
    FIELD(struct import, entry.id, "id", NAME),
    FIELD(struct import, entry.status, "status", STATUS_ENUM),
    FIELD(struct import, entry.reason, "reason", REASON_ENUM),
};

static const struct field import_result[] = {
    FIELD(struct import_job, imported_count, "imported", COUNT),
    FIELD(struct import_job, unchanged_count, "unchanged", COUNT),
    FIELD(struct import_job, counts, "counts", REASON_COUNTS),
    FIELD(struct import_job, imports, "artifacts",
          RECORD_LIST(struct import, classification_fields)),
};

const struct handler artifact_import_handler = {
    .job_size = sizeof(struct import_job),
    .params = {FIELDS(import_params)},
    .result = {FIELDS(import_result)},
    .executor = EXECUTOR_LONG,
    .prepare = prepare_imports,
    .write = apply_imports,
};
