#include "daemon/service/reclassify.h"

#include "daemon/service/artifact.h"

#include "daemon/service/version.h"

static int get_revision(const struct classifier *classifier)
{
    return classifier->old_revision ? classifier->old_revision : RULES_REVISION;
}

static struct version_match find_version(const struct classifier *classifier, struct slice name,
                                         msgpack_zone *scratch)
{
    struct transaction *transaction = classifier->call->transaction;
    struct version_match match = {};

    if (get_revision(classifier) >= 2)
        return version_find(transaction, name, scratch);
    /* Revision 1 does not match abbreviated commits. */
    match.is_registered = name.bytes && ledger_find_by_name(transaction, ENTRY_VERSION, name,
                                                            scratch, &match.registration);
    return match;
}

static struct version_facts get_version_facts(struct classifier *classifier, struct slice name,
                                              msgpack_zone *scratch)
{
    if (slice_equals_string(name, classifier->cached_version_name))
        return classifier->cached_version;

    struct version_match match = find_version(classifier, name, scratch);
    struct version_facts version = {.last_seq = match.last_seq};
    if (match.is_registered) {
        version.is_registered = true;
        version.is_affected = match.registration.is_affected;
        version.accepted_adapters = match.registration.adapt;
    }
    if (slice_copy_to_buffer(name, classifier->cached_version_name,
                             sizeof classifier->cached_version_name))
        classifier->cached_version = version;
    return version;
}

enum reason classify_import(struct classifier *classifier, const struct entry *import,
                            msgpack_zone *scratch)
{
    if (import->reason == REASON_RETRACTED)
        return REASON_RETRACTED;

    struct facts facts = load_import_facts(classifier->call->transaction, import, scratch);
    struct version_facts version = get_version_facts(classifier, import->metric_version, scratch);

    facts.is_version_known = version.is_registered;
    facts.is_version_affected = version.is_affected;
    facts.version_accepts = version.accepted_adapters;
    facts.revision = get_revision(classifier);
    return rules_classify(&facts);
}

static bool is_same_array(const struct array_metadata *a, const struct array_metadata *b)
{
    return array_metadata_has_same_values(a, b) && shape_equals(&a->shape.value, &b->shape.value);
}

bool recomputation_is_current(const struct entry *recomputation, const struct entry *source)
{
    return slice_equals(recomputation->metric, source->metric) &&
           is_same_array(&recomputation->target, &source->retained_target) &&
           is_same_array(&recomputation->prediction, &source->retained_prediction) &&
           is_same_array(&recomputation->weights, &source->weights) &&
           digest_equals(&recomputation->ids_sha256, &source->ids_sha256) &&
           digest_equals(&recomputation->prediction_ids_sha256, &source->prediction_ids_sha256);
}

static bool is_source_in_doubt(const struct classifier *classifier,
                               const struct entry *recomputation, const struct entry *source)
{
    struct facts facts = make_import_facts(source);
    bool has_override =
        recomputation->explains == EXPLAINS_NEITHER && slice_trim(recomputation->note).size > 0;

    if (!rules_is_pair_trusted(&facts) || rules_find_conflict(&facts) ||
        !recomputation_is_current(recomputation, source))
        return true;
    if (get_revision(classifier) < 2)
        return false;
    /* A recomputation after the retraction was requested by id, with a reason. */
    return (source->reason == REASON_RETRACTED && source->decision_seq > recomputation->seq) ||
           (rules_is_unexplained(&facts) && !has_override);
}

/* REASON_SOURCE_IN_DOUBT never reverts to REASON_RECOMPUTED; a new recomputation must supersede
 * this one. */
static enum reason classify_recomputation(const struct classifier *classifier,
                                          const struct entry *recomputation,
                                          const struct entry *source)
{
    return recomputation->reason == REASON_RECOMPUTED &&
                   is_source_in_doubt(classifier, recomputation, source)
               ? REASON_SOURCE_IN_DOUBT
               : recomputation->reason;
}

void append_decision(struct classifier *classifier, enum entry_kind kind, struct entry *artifact,
                     enum reason reason)
{
    struct entry decision = {
        .kind = kind,
        .created_by = classifier->call->caller->name,
        .subject_seq = artifact->seq,
        .amendment_seq = artifact->amendment_seq,
        .reason = reason,
        .rules = kind == ENTRY_DECISION ? rules_get_name(RULES_REVISION) : (struct slice){},
        .note = classifier->note,
    };

    ledger_append_or_fail(classifier->call->transaction, &decision);
    artifact->reason = reason;
    artifact->status = decision.status;
    artifact->decision_seq = decision.seq;
    classifier->counts->changed_count++;
}

static void reclassify_recomputations(struct classifier *classifier, const struct entry *source,
                                      msgpack_zone *scratch)
{
    struct entry successor = *source;

    while (artifact_find_successor(classifier->call->transaction, scratch, &successor)) {
        enum reason reason = successor.explains
                                 ? classify_recomputation(classifier, &successor, source)
                                 : successor.reason;
        if (reason != successor.reason) {
            append_decision(classifier, ENTRY_DECISION, &successor, reason);
            classifier->counts->by_reason[reason]++;
        }
    }
}

void reclassify_import(struct classifier *classifier, struct entry *import, msgpack_zone *scratch)
{
    enum reason reason = classify_import(classifier, import, scratch);

    if (reason != import->reason)
        append_decision(classifier, ENTRY_DECISION, import, reason);
    classifier->counts->by_reason[reason]++;
    /* Only an amendment or a retraction can invalidate a recomputation. */
    if (import->amendment_seq || reason == REASON_RETRACTED)
        reclassify_recomputations(classifier, import, scratch);
}

/* The reasons that the rules determine, and that can therefore change. */
static uint64_t get_derived_reasons(void)
{
    return get_artifact_reasons() & ~REASON_BIT(REASON_SCORED);
}

static bool reclassify_match(void *classifier, struct entry *artifact, msgpack_zone *scratch)
{
    if (artifact->kind == ENTRY_IMPORT)
        reclassify_import(classifier, artifact, scratch);
    return true;
}

void reclassify_matching_imports(struct classifier *classifier,
                                 const struct search_condition *condition)
{
    struct search search = {
        .reasons = get_derived_reasons(),
        .conditions = condition,
        .condition_count = 1,
    };

    ledger_search(classifier->call->transaction, &search, classifier->call->zone, reclassify_match,
                  classifier);
}

struct version_change {
    struct classifier *classifier;
    int64_t after_seq;
};

static bool reclassify_if_version_changed(void *context, struct entry *artifact,
                                          msgpack_zone *scratch)
{
    const struct version_change *change = context;

    if (artifact->kind == ENTRY_IMPORT &&
        get_version_facts(change->classifier, artifact->metric_version, scratch).last_seq >
            change->after_seq)
        reclassify_import(change->classifier, artifact, scratch);
    return true;
}

void reclassify_versions(struct classifier *classifier, const struct slice *names, size_t count,
                         int64_t after_seq)
{
    struct search search = {
        .reasons = get_derived_reasons(),
        .conditions = &(struct search_condition){TERM_VERSION, names, count},
        .condition_count = 1,
    };

    /* The index matches only equal names. */
    for (size_t i = 0; i < count; i++)
        if (version_is_commit(names[i]))
            search.condition_count = 0;
    ledger_search(classifier->call->transaction, &search, classifier->call->zone,
                  reclassify_if_version_changed, &(struct version_change){classifier, after_seq});
}

static enum reason classify_artifact(struct classifier *classifier, const struct entry *artifact,
                                     msgpack_zone *scratch)
{
    struct transaction *transaction = classifier->call->transaction;
    struct entry source;

    if (artifact->kind == ENTRY_IMPORT)
        return classify_import(classifier, artifact, scratch);
    if (!artifact->explains ||
        !ledger_find_by_seq(transaction, artifact->source_seq, scratch, &source))
        return artifact->reason;
    ledger_resolve_artifact(transaction, scratch, &source);
    return classify_recomputation(classifier, artifact, &source);
}

static bool reclassify_artifact(void *classifier, struct entry *artifact, msgpack_zone *scratch)
{
    enum reason reason = classify_artifact(classifier, artifact, scratch);

    if (reason != artifact->reason)
        append_decision(classifier, ENTRY_DECISION, artifact, reason);
    return true;
}

void reclassify_all(struct classifier *classifier)
{
    ledger_search(classifier->call->transaction, &(struct search){.reasons = get_derived_reasons()},
                  classifier->call->zone, reclassify_artifact, classifier);
}

struct reason_audit {
    struct classifier *classifier;
    struct audit *audit;
};

static bool audit_reason(void *context, struct entry *artifact, msgpack_zone *scratch)
{
    const struct reason_audit *state = context;
    enum reason expected = classify_artifact(state->classifier, artifact, scratch);

    /* After a storage error, lookups find nothing, so `expected` is meaningless. */
    return !ledger_has_failed(state->classifier->call->transaction) &&
           (expected == artifact->reason ||
            audit_report_damage(
                state->audit, artifact->seq, "its reason is %s, but its facts imply %s",
                reason_names.names[artifact->reason], reason_names.names[expected]));
}

bool audit_reasons(struct classifier *classifier, struct audit *audit)
{
    ledger_search(classifier->call->transaction, &(struct search){.reasons = get_derived_reasons()},
                  classifier->call->zone, audit_reason, &(struct reason_audit){classifier, audit});
    return audit->damage.code == ERROR_NONE;
}
