/* score.c: the only scoring path. It validates the pair, evaluates a plan of the contracts, and
 * converts the outcomes into a result or a refusal. */
#include "daemon/metric/score.h"

#include <math.h>

#include "daemon/metric/evaluation.h"
#include "daemon/metric/groups.h"
#include "daemon/metric/id_validation.h"
#include "daemon/metric/part.h"
#include "daemon/metric/validation.h"
#include "daemon/metric/verification.h"

/* Fails with the refusal of the highest precedence if a required contract has one, or if all do. */
static bool check_outcomes(const struct plan *plan, struct error *error)
{
    const struct outcome *refused = nullptr;
    bool has_score = false;

    for (size_t i = 0; i < plan->list.count; i++)
        has_score |= !plan->outcomes[i].refusal;
    for (size_t i = 0; i < plan->list.count; i++) {
        const struct outcome *outcome = &plan->outcomes[i];
        bool is_required = !plan->list.items[i].is_optional || !has_score;
        if (is_required && outcome->refusal && (!refused || outcome->refusal < refused->refusal))
            refused = outcome;
    }
    if (refused)
        outcome_describe_refusal(refused, &plan->list.items[refused - plan->outcomes], error);
    return !refused;
}

/* Returns the message of a contract's refusal in the plan's zone, or nullptr if out of memory. */
static const char *format_refusal(const struct plan *plan, size_t contract_index)
{
    struct error error;

    outcome_describe_refusal(&plan->outcomes[contract_index], &plan->list.items[contract_index],
                             &error);
    return zone_copy_slice(plan->zone, slice_from_string(error.message)).bytes;
}

static bool store_scores(const struct plan *plan, struct metric_result *result, struct error *error)
{
    if (!check_outcomes(plan, error))
        return false;
    result->scores = zone_allocate(plan->zone, plan->list.count, sizeof *result->scores);
    if (!result->scores)
        return fail_out_of_memory(error);
    for (size_t i = 0; i < plan->list.count; i++) {
        const struct outcome *outcome = &plan->outcomes[i];
        bool has_outputs = plan->list.items[i].is_multi_output;
        result->scores[i] = (struct metric_score){
            .score = outcome->score,
            .reference = outcome->reference.value,
            .outputs = has_outputs ? outcome->outputs : nullptr,
            .output_count = has_outputs ? plan->column_count : 0,
        };
        if (outcome->refusal && !(result->scores[i].refusal = format_refusal(plan, i)))
            return fail_out_of_memory(error);
    }
    return true;
}

static void store_residual_shape(struct metric_result *result, uint64_t row_count,
                                 size_t column_count, bool is_multi_output)
{
    result->n = row_count;
    result->residual_shape.ndim = is_multi_output ? 2 : 1;
    result->residual_shape.axes[0] = (int64_t)row_count;
    result->residual_shape.axes[1] = is_multi_output ? (int64_t)column_count : 0;
    result->residual_count = row_count * column_count;
}

static bool check_mergeable(const struct contract_list *list, struct error *error)
{
    for (size_t i = 0; i < list->count; i++)
        if (list->items[i].is_optional || !contract_is_mergeable(&list->items[i]))
            return fail(error, ERROR_BAD_REQUEST,
                        "%s cannot be computed in parts, because it needs all rows; send them in "
                        "one `score` request",
                        list->items[i].is_optional ? "all"
                                                   : contract_format_name(&list->items[i]).text);
    return true;
}

/* Verifies the encoded sums by scoring them. The refusals of that step are deferred to the merge.
 */
static bool sum_part(struct plan *plan, const struct pair_view *pair, struct slice *sums,
                     struct error *error)
{
    struct part_set set;

    return part_encode(plan, pair, sums, error) && check_outcomes(plan, error) &&
           part_set_open(&set, &plan->list, &(struct metric_part){.sums = *sums}, 1, plan->zone,
                         error) &&
           part_set_score(&set, plan, error) && verify_outcomes(plan, pair->row_count, error);
}

static bool evaluate_pair(const struct contract_list *list, struct validation_errors *errors,
                          bool is_part, msgpack_zone *zone, struct metric_result *result)
{
    struct error *error = &errors->refusal->error;
    struct pair_view pair;

    *result = (struct metric_result){};
    if ((is_part && !check_mergeable(list, error)) ||
        !validate_pair(list, errors, zone, &pair, result))
        return false;
    if (errors->has_errors) {
        validate_values(errors, is_part);
        return false;
    }

    struct plan *plan = plan_create(list, pair.column_count, zone);
    if (!plan)
        return fail_out_of_memory(error);
    store_residual_shape(result, pair.row_count, pair.column_count, pair.is_multi_output);
    bool ok = verify_residual_count(&pair, error) &&
              (is_part ? sum_part(plan, &pair, &result->sums, error)
                       : plan_evaluate(plan, &pair, error) && store_scores(plan, result, error));
    if (plan->has_invalid_values)
        validate_values(errors, is_part);
    return ok && (!ids_are_present(&errors->input->group_ids) ||
                  score_groups(list, &pair, &errors->input->group_ids, zone, result, error));
}

bool metric_score(const struct contract_list *list, const struct metric_input *input,
                  msgpack_zone *zone, struct metric_result *result, struct metric_refusal *refusal)
{
    struct validation_errors errors = {.input = input, .refusal = refusal};

    return evaluate_pair(list, &errors, false, zone, result) || validation_finish_refusal(&errors);
}

bool metric_sum_part(const struct contract_list *list, const struct metric_input *input,
                     msgpack_zone *zone, struct metric_result *result,
                     struct metric_refusal *refusal)
{
    struct validation_errors errors = {.input = input, .refusal = refusal};

    return evaluate_pair(list, &errors, true, zone, result) || validation_finish_refusal(&errors);
}

static bool evaluate_parts(const struct contract_list *list, const struct metric_part *parts,
                           size_t part_count, uint64_t expected_row_count, msgpack_zone *zone,
                           struct metric_result *result, struct error *error)
{
    struct part_set set;

    *result = (struct metric_result){};
    if (part_count == 0)
        return fail(error, ERROR_EMPTY, "there are no parts; a merge requires at least one");
    if (!check_mergeable(list, error) || !part_set_open(&set, list, parts, part_count, zone, error))
        return false;

    struct plan *plan = plan_create(list, set.column_count, zone);
    if (!plan)
        return fail_out_of_memory(error);
    if (!part_set_score(&set, plan, error))
        return false;
    if (set.row_count != expected_row_count)
        return fail(error, ERROR_LENGTH_MISMATCH, "the parts contain %s rows, but n is %s; %s",
                    format_count(set.row_count).text, format_count(expected_row_count).text,
                    set.row_count > expected_row_count
                        ? "check for a batch that was padded or sent twice"
                        : "check for a batch that was dropped");
    if (!validate_part_ids(parts, part_count, set.row_count, error))
        return false;
    result->ids_checked = ids_are_present(&parts[0].ids);
    store_residual_shape(result, set.row_count, set.column_count, list->items[0].is_multi_output);
    for (size_t i = 0; i < list->count; i++)
        plan->outcomes[i].reference.value = NAN;
    return store_scores(plan, result, error);
}

bool metric_merge(const struct contract_list *list, const struct metric_part *parts,
                  size_t part_count, uint64_t expected_row_count, msgpack_zone *zone,
                  struct metric_result *result, struct metric_refusal *refusal)
{
    return evaluate_parts(list, parts, part_count, expected_row_count, zone, result,
                          &refusal->error) ||
           validation_finish_refusal(&(struct validation_errors){.refusal = refusal});
}
