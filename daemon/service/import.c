#include "daemon/service/import.h"

#include <math.h>

#include "daemon/service/scoring.h"

constexpr size_t SCRATCH_CHUNK_BYTES = 1 << 10;

bool import_parse_metric(struct call *call, struct slice *metric)
{
    static const char prefix[] = "other:";
    struct slice name = slice_trim(*metric);
    struct error *error = &call->failure.error;
    struct contract contract;

    if (name.size >= sizeof prefix && memcmp(name.bytes, prefix, sizeof prefix - 1) == 0) {
        *metric = name;
        return !memchr(name.bytes, ',', name.size) ||
               fail(error, ERROR_BAD_REQUEST,
                    "metric \"%.*s\" contains a comma, which separates metrics; remove it",
                    SLICE_ARGS(name));
    }
    if (!contract_parse(name, &contract, error)) {
        error_append(error, ", or other:NAME for an imported metric that has no contract");
        return false;
    }
    struct contract_name canonical_name = contract_format_name(&contract);
    *metric = slice_from_string(canonical_name.text);
    return call_copy_string(call, metric);
}

bool import_validate_facts(struct call *call, struct entry *entry)
{
    if (entry->batch_size.is_known && entry->batch_size.value == 0)
        return call_reject(call, "batch_size", "batch_size must be at least 1, got 0");
    if (!entry->metric.bytes)
        entry->metric = slice_from_string(contract_get_default()->definition->name);
    if (import_parse_metric(call, &entry->metric))
        return true;
    call->failure.field = slice_from_string("metric");
    return false;
}

static bool store_batch_means(struct entry *entry, const struct contract *contract,
                              const struct metric_input *input, msgpack_zone *scratch)
{
    struct batch_means means;

    if (!entry->batch_size.is_known)
        return true;
    if (!metric_compute_batch_means(contract, input, (size_t)entry->batch_size.value, scratch,
                                    &means))
        return false;
    entry->batch_means = (struct optional_real){!isnan(means.paired), means.paired};
    entry->batch_all_pairs = (struct optional_real){!isnan(means.all_pairs), means.all_pairs};
    return true;
}

/* The scale is unknown for a metric that is not signed, and if it overflows. */
static struct optional_real compute_pair_scale(const struct contract *contract,
                                               const struct metric_input *input,
                                               msgpack_zone *scratch)
{
    struct contract mae;
    struct metric_result result;
    struct metric_refusal refusal;

    if (contract->definition->better != BETTER_ZERO ||
        !contract_find(slice_from_string("mae"), &mae))
        return (struct optional_real){};
    mae.is_weighted = contract->is_weighted;
    mae.is_multi_output = contract->is_multi_output;
    return metric_score(&(struct contract_list){1, &mae}, input, scratch, &result, &refusal)
               ? KNOWN_REAL(result.scores[0].score)
               : (struct optional_real){};
}

/* A refusal is recorded as a fact, and does not fail the call. */
static bool score_pair(struct call *call, struct import *import, const struct contract *contract,
                       msgpack_zone *scratch)
{
    struct entry *entry = &import->entry;
    struct metric_input input = pair_make_metric_input(&import->pair, ADAPTERS_ALL);
    struct metric_result result;
    struct metric_refusal refusal;

    if (metric_score(&(struct contract_list){1, contract}, &input, scratch, &result, &refusal)) {
        entry->pair_score = KNOWN_REAL(result.scores[0].score);
        entry->pair_scale = compute_pair_scale(contract, &input, scratch);
        entry->needs =
            result.target_adapters | result.prediction_adapters | result.weights_adapters;
        entry->ids_checked = result.ids_checked;
        entry->all_pairs.is_known =
            metric_compute_all_pairs(contract, &input, scratch, &entry->all_pairs.value);
        return store_batch_means(entry, contract, &input, scratch) || call_fail_out_of_memory(call);
    }
    entry->pair_refusal = reason_from_error_code(refusal.error.code);
    if (error_code_is_refusal(refusal.error.code))
        return true;
    call->failure.error = refusal.error;
    return false;
}

bool import_assess_pair(struct call *call, struct import *import)
{
    struct entry *entry = &import->entry;
    struct pair *pair = &import->pair;
    bool has_target = operand_is_present(&pair->target);
    bool has_prediction = operand_is_present(&pair->prediction);
    struct contract contract;
    msgpack_zone scratch;

    entry->pair_score = entry->pair_scale = entry->all_pairs = (struct optional_real){};
    entry->batch_means = entry->batch_all_pairs = (struct optional_real){};
    entry->pair_refusal = REASON_NONE;
    entry->needs = 0;
    entry->ids_checked = false;
    if (!has_target && !has_prediction &&
        (operand_is_present(&pair->weights) || ids_are_present(&pair->target_ids) ||
         ids_are_present(&pair->prediction_ids)))
        return call_reject(
            call, "target",
            "weights and ids require a retained pair; also specify target and prediction");
    if (((has_target || has_prediction) && !call_check_retention(call)) ||
        !pair_resolve(call, pair) || !pair_compute_metadata(call, pair, PAIR_RETAINED, entry))
        return false;
    if (!has_target || !has_prediction || !contract_find(entry->metric, &contract))
        return true;
    if (!msgpack_zone_init(&scratch, SCRATCH_CHUNK_BYTES))
        return call_fail_out_of_memory(call);
    bool succeeded = score_pair(call, import, &contract, &scratch);
    msgpack_zone_destroy(&scratch);
    return succeeded;
}
