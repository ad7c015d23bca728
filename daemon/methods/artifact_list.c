/* artifact.list: returns one page of the artifacts that match all filters. */
#include "daemon/base/labels.h"
#include "daemon/ledger/search.h"
#include "daemon/methods/handler.h"
#include "daemon/methods/records.h"
#include "daemon/service/import.h"

constexpr size_t PAGE_BYTES_MAX = 16 << 20;
constexpr size_t ARTIFACT_BASE_BYTES = 1024; /* Estimated, without the variable-length fields. */

struct list_job {
    struct list statuses;                               /* Of enum status. */
    struct list reasons;                                /* Of enum reason. */
    struct list decisions;                              /* Of enum entry_kind. */
    struct list metrics, versions, evaluations, labels; /* Of struct slice. */
    struct list digests;                                /* Of struct digest. */
    struct optional_integer since, until, as_of;
    bool newest_first;
    int64_t limit, after_seq;

    struct list artifacts; /* Of struct artifact. */
    struct optional_integer next;
    size_t page_bytes;
    struct search_condition metric_filter; /* If the index cannot evaluate it. */
};

/* Returns the REASON_BITs that satisfy the `reason`, `status` and `decision` filters. */
static uint64_t compute_reason_mask(const struct list_job *job)
{
    const enum entry_kind *decisions = job->decisions.items;
    const enum status *statuses = job->statuses.items;
    const enum reason *reasons = job->reasons.items;
    uint64_t by_reason = job->reasons.count ? 0 : UINT64_MAX;
    uint64_t by_status = job->statuses.count ? 0 : UINT64_MAX;
    /* Refusals are listed only if `decision` or `reason` selects them. */
    uint64_t by_decision = job->decisions.count ? 0
                           : job->reasons.count ? UINT64_MAX
                                                : get_artifact_reasons();

    for (size_t i = 0; i < job->reasons.count; i++)
        by_reason |= REASON_BIT(reasons[i]);
    for (size_t i = 0; i < job->statuses.count; i++)
        by_status |= status_get_reasons(statuses[i]);
    for (size_t i = 0; i < job->decisions.count; i++)
        by_decision |= decisions[i] == ENTRY_REFUSAL ? status_get_reasons(STATUS_NONE)
                                                     : get_artifact_reasons();
    return by_reason & by_status & by_decision;
}

/* Converts `items[index]` of a filter to an index term. */
typedef bool term_converter(struct call *call, const void *items, size_t index, struct slice *term);

static bool make_name_term(struct call *, const void *items, size_t index, struct slice *term)
{
    *term = ((const struct slice *)items)[index];
    return true;
}

static bool make_kind_term(struct call *, const void *items, size_t index, struct slice *term)
{
    *term = slice_from_string(entry_kind_names.names[((const enum entry_kind *)items)[index]]);
    return true;
}

static bool make_digest_term(struct call *, const void *items, size_t index, struct slice *term)
{
    *term = digest_get_bytes((const struct digest *)items + index);
    return true;
}

static bool make_metric_term(struct call *call, const void *items, size_t index, struct slice *term)
{
    *term = ((const struct slice *)items)[index];
    return import_parse_metric(call, term);
}

/* Returns the "KEY=" of "KEY=VALUE", or an empty slice if `label` has no equals sign. */
static struct slice get_label_prefix(struct slice label)
{
    const char *equals = memchr(label.bytes, '=', label.size);

    return (struct slice){label.bytes, equals ? (size_t)(equals - label.bytes) + 1 : 0};
}

static bool make_label_term(struct call *call, const void *items, size_t index, struct slice *term)
{
    struct slice text = ((const struct slice *)items)[index], prefix = get_label_prefix(text);

    if (prefix.size < 2)
        return call_reject(call, "label", "expected a label of the form KEY=VALUE, got \"%.*s\"",
                           SLICE_ARGS(text));
    struct label label = {{prefix.bytes, prefix.size - 1},
                          {text.bytes + prefix.size, text.size - prefix.size}};
    struct slice serialized;

    return (labels_serialize(&label, 1, call->zone, &serialized) &&
            labels_take_next(&serialized, term)) ||
           call_fail_out_of_memory(call);
}

/* Adds a condition that matches any of `values`, unless there are none. */
static bool add_condition(struct call *call, struct list *conditions, enum term_kind kind,
                          struct list values, term_converter *make_term)
{
    if (values.count == 0)
        return true;
    struct search_condition *condition = call_append_item(call, conditions, sizeof *condition);
    struct slice *terms = call_allocate(call, values.count, sizeof *terms);
    if (!condition || !terms)
        return false;
    *condition = (struct search_condition){kind, terms, values.count};
    for (size_t i = 0; i < values.count; i++)
        if (!make_term(call, values.items, i, &terms[i]))
            return false;
    return true;
}

static int compare_label_keys(const void *a, const void *b)
{
    return slice_compare(get_label_prefix(*(const struct slice *)a),
                         get_label_prefix(*(const struct slice *)b));
}

/* Adds one condition per distinct key. */
static bool add_label_conditions(struct call *call, struct list *conditions, struct list values)
{
    struct slice *labels = values.items;

    if (values.count > 0)
        qsort(labels, values.count, sizeof *labels, compare_label_keys);
    for (size_t first = 0, end = 0; first < values.count; first = end) {
        while (end < values.count && compare_label_keys(&labels[first], &labels[end]) == 0)
            end++;
        if (!add_condition(call, conditions, TERM_LABEL, (struct list){&labels[first], end - first},
                           make_label_term))
            return false;
    }
    return true;
}

/* Whether `metrics`, a comma-separated list, contains one of the filter's values. */
static bool has_any_metric(struct slice metrics, const struct search_condition *filter)
{
    for (size_t start = 0, end = 0; start < metrics.size; start = ++end) {
        while (end < metrics.size && metrics.bytes[end] != ',')
            end++;
        for (size_t i = 0; i < filter->count; i++)
            if (slice_equals((struct slice){metrics.bytes + start, end - start}, filter->values[i]))
                return true;
    }
    return false;
}

static bool add_to_page(void *context, struct entry *entry, msgpack_zone *)
{
    struct call *call = context;
    struct list_job *job = call->job;
    const struct artifact *page = job->artifacts.items;

    if (job->metric_filter.count > 0 && !has_any_metric(entry->metric, &job->metric_filter))
        return true;
    if (job->artifacts.count == (size_t)job->limit || job->page_bytes >= PAGE_BYTES_MAX) {
        job->next = KNOWN_INTEGER(page[job->artifacts.count - 1].entry.seq);
        return false;
    }
    struct artifact *artifact = call_append_item(call, &job->artifacts, sizeof *artifact);
    if (!artifact || !entry_copy_to_zone(entry, call->zone))
        return call_fail_out_of_memory(call);
    artifact->entry = *entry;
    artifact->entry.note = artifact_get_visible_note(call, entry);

    job->page_bytes += ARTIFACT_BASE_BYTES + entry->labels.size + entry->note.size +
                       entry->details.size + entry->outputs.size;
    return artifact_load_lineage(call, artifact);
}

static bool list_artifacts(struct call *call)
{
    struct list_job *job = call->job;
    struct list conditions = {};

    /* The most selective conditions come first, so that index segments are excluded early. */
    if (!call_check_page_size(call, &job->limit) ||
        !add_condition(call, &conditions, TERM_DIGEST, job->digests, make_digest_term) ||
        !add_label_conditions(call, &conditions, job->labels) ||
        !add_condition(call, &conditions, TERM_EVALUATION, job->evaluations, make_name_term) ||
        !add_condition(call, &conditions, TERM_VERSION, job->versions, make_name_term) ||
        !add_condition(call, &conditions, TERM_KIND, job->decisions, make_kind_term) ||
        !add_condition(call, &conditions, TERM_METRIC, job->metrics, make_metric_term))
        return false;

    /* A refusal is indexed under its entire list of metrics, so the index cannot match one of them.
     */
    uint64_t reasons = compute_reason_mask(job);
    if (job->metrics.count > 0 && (reasons & status_get_reasons(STATUS_NONE)))
        job->metric_filter = ((struct search_condition *)conditions.items)[--conditions.count];

    struct search search = {
        .reasons = reasons,
        .conditions = conditions.items,
        .condition_count = conditions.count,
        .since = job->since,
        .until = job->until,
        .after_seq = job->after_seq,
        .newest_first = job->newest_first,
    };
    ledger_set_snapshot_time(call->transaction, job->as_of);
    ledger_search(call->transaction, &search, call->zone, add_to_page, call);
    return !call_has_failed(call);
}

#define FILTER(...) LIST, .item = ITEM(__VA_ARGS__), .count_max = FILTER_VALUES_MAX

static const struct field list_params[] = {
    FIELD(struct list_job, statuses, "status", FILTER(enum status, STATUS_ENUM)),
    FIELD(struct list_job, reasons, "reason", FILTER(enum reason, REASON_ENUM)),
    FIELD(struct list_job, decisions, "decision",
          FILTER(enum entry_kind, ENUM, .enum_names = &decision_names)),
    FIELD(struct list_job, metrics, "metric", FILTER(struct slice, NAME)),
    FIELD(struct list_job, versions, "version", FILTER(struct slice, NAME)),
    FIELD(struct list_job, evaluations, "evaluation", FILTER(struct slice, NAME)),
    FIELD(struct list_job, labels, "label", FILTER(struct slice, NOTE)),
    FIELD(struct list_job, digests, "sha256", FILTER(struct digest, DIGEST)),
    FIELD(struct list_job, since, "since", TIME),
    FIELD(struct list_job, until, "until", TIME_END),
    FIELD(struct list_job, as_of, "as_of", TIME_END),
    FIELD(struct list_job, newest_first, "newest", BOOL),
    FIELD(struct list_job, limit, "limit", COUNT),
    FIELD(struct list_job, after_seq, "after", COUNT),
};

static const struct field list_result[] = {
    FIELD(struct list_job, artifacts, "artifacts", LIST,
          .item = ITEM(struct artifact, RECORD, .record = &artifact_record)),
    FIELD(struct list_job, next, "next", INTEGER),
};

const struct handler artifact_list_handler = {
    .job_size = sizeof(struct list_job),
    .params = {FIELDS(list_params)},
    .result = {FIELDS(list_result)},
    .executor = EXECUTOR_QUERY,
    .read = list_artifacts,
};
