#include "daemon/service/references.h"

#include "daemon/ledger/search.h"
#include "daemon/ledger/values.h"
#include "daemon/service/named_array.h"

constexpr size_t SCRATCH_CHUNK_BYTES = 1 << 10;

struct reference_search {
    struct call *call;
    const struct digest *digest;
    int64_t excluded_seq;
    struct references *references;
    bool is_out_of_memory;
};

/* Returns false to stop the search. */
static bool add_reference(struct reference_search *search, struct list *list, struct slice name)
{
    search->references->has_more = references_count(search->references) == REFERENCES_MAX;
    if (search->references->has_more)
        return false;
    struct slice *item = call_append_item(search->call, list, sizeof *item);
    search->is_out_of_memory = !item || !call_copy_string(search->call, &name);
    if (item)
        *item = name;
    return !search->is_out_of_memory;
}

static bool visit_array(struct reference_search *search, const struct entry *array)
{
    bool is_reference = array->seq != search->excluded_seq &&

                        values_get_size(search->call->transaction, &array->target.sha256) >= 0 &&
                        named_array_is_accessible(search->call, array);

    return !is_reference || add_reference(search, &search->references->names, array->name);
}

static bool is_released(struct transaction *transaction, const struct entry *artifact)
{
    return ledger_has_name_since(transaction, ENTRY_RELEASE, artifact->id,
                                 artifact->retained_at_seq);
}

static bool visit_artifact(void *context, struct entry *artifact, msgpack_zone *)
{
    struct reference_search *search = context;
    struct transaction *transaction = search->call->transaction;
    struct digest retained[RETAINED_DIGEST_COUNT];
    bool is_retained = false;

    entry_get_retained_digests(artifact, retained);
    for (size_t i = 0; i < RETAINED_DIGEST_COUNT; i++)
        is_retained |= digest_equals(&retained[i], search->digest);
    bool is_reference =
        is_retained && artifact->seq != search->excluded_seq &&
        !is_released(transaction, artifact) &&
        !values_were_erased_since(transaction, search->digest, artifact->retained_at_seq);
    return !is_reference || add_reference(search, &search->references->ids, artifact->id);
}

bool references_find(struct call *call, const struct digest *digest, int64_t excluded_seq,
                     struct references *references)
{
    struct reference_search search = {
        .call = call, .digest = digest, .excluded_seq = excluded_seq, .references = references};
    struct slice term = digest_get_bytes(digest);
    const struct search artifacts = {
        .reasons = get_artifact_reasons(),
        .conditions = &(struct search_condition){TERM_DIGEST, &term, 1},
        .condition_count = 1,
        .newest_first = true, /* Older artifacts are more likely to be released. */
    };
    struct entry array = {};
    msgpack_zone scratch; /* The transaction's may be in use by the caller. */
    bool is_searching = true;

    *references = (struct references){};
    if (!msgpack_zone_init(&scratch, SCRATCH_CHUNK_BYTES))
        return call_fail_out_of_memory(call);
    while (is_searching &&
           ledger_find_next_array(call->transaction, digest, array.name, &scratch, &array))
        is_searching = visit_array(&search, &array);
    if (is_searching)
        ledger_search(call->transaction, &artifacts, &scratch, visit_artifact, &search);
    msgpack_zone_destroy(&scratch);
    return !search.is_out_of_memory;
}

void references_append_to_message(const struct references *references, struct error *error)
{
    const struct slice *names = references->names.items, *ids = references->ids.items;

    for (size_t i = 0; i < references->names.count; i++)
        error_append(error, "%sarray \"%.*s\"", i ? ", " : "", SLICE_ARGS(names[i]));
    for (size_t i = 0; i < references->ids.count; i++)
        error_append(error, "%sscore \"%.*s\"", i || names ? ", " : "", SLICE_ARGS(ids[i]));
    if (references->has_more)
        error_append(error, " and more");
}

void references_release_artifact(struct call *call, const struct entry *artifact, struct slice note)
{
    struct entry release = {.kind = ENTRY_RELEASE,
                            .created_by = call->caller->name,
                            .name = artifact->id,
                            .note = note};

    if (!is_released(call->transaction, artifact))
        ledger_append_or_fail(call->transaction, &release);
}

void references_report_damage(struct call *call, const struct digest *digest, struct error *error)
{
    struct references references;
    bool has_references =
        references_find(call, digest, 0, &references) && references_count(&references) > 0;

    error_set(error, ERROR_STORAGE_FAILED,
              "the stored array with sha256 %s is damaged; repair it with `pairscore array put` of "
              "the same values, or restore a backup",
              format_digest(digest).text);
    if (has_references) {
        error_append(error, ". It affects ");
        references_append_to_message(&references, error);
    }
}
