#include "daemon/metric/verification.h"

#include <float.h>
#include <math.h>

static struct reference_result compute_reference(const struct plan *plan, size_t contract_index,
                                                 const struct estimate *estimates,
                                                 uint64_t term_count)
{
    struct reference_totals totals =
        plan_get_reference_totals(plan, contract_index, estimates, term_count);

    return plan->list.items[contract_index].definition->compute_reference(&totals);
}

void compute_output_references(struct plan *plan, size_t column, uint64_t row_count)
{
    for (size_t i = 0; i < plan->list.count; i++)
        if (contract_is_mergeable(&plan->list.items[i]))
            plan->outcomes[i].output_references[column] =
                compute_reference(plan, i, plan_get_estimates(plan, column), row_count);
}

static struct reference_result average_references(const struct reference_result *references,
                                                  size_t count)
{
    long double sum = 0, magnitude = 0, tolerance = 0;

    for (size_t i = 0; i < count; i++) {
        sum += references[i].value;
        magnitude += fabs(references[i].value) + references[i].tolerance;
        tolerance += references[i].tolerance;
    }
    struct reference_result mean = reference_make_result(sum / count, magnitude / count, count);
    mean.tolerance += (double)(tolerance / count) + DBL_TRUE_MIN;
    return mean;
}

static struct reference_result compute_score_reference(const struct plan *plan,
                                                       size_t contract_index, uint64_t row_count)
{
    const struct outcome *outcome = &plan->outcomes[contract_index];

    if (outcome->refusal)
        return (struct reference_result){NAN, NAN};
    if (plan->column_count == 1)
        return outcome->output_references[0];
    if (plan->list.items[contract_index].definition->pools_columns)
        return compute_reference(plan, contract_index, plan->pooled_estimates,
                                 row_count * plan->column_count);
    return average_references(outcome->output_references, plan->column_count);
}

/* A non-finite score is refused, or deferred to the merge, so it needs no verification. */
static bool verify_score(const struct contract *contract, struct reference_result reference,
                         double score, struct error *error)
{
    return !isfinite(score) || reference_matches_score(reference, score) ||
           fail(error, ERROR_INTERNAL,
                "the kernel computed %s for %s, but the reference computed %s, so no score is "
                "returned; this is a bug in pairscore or a hardware fault",
                format_double(score).text, contract_format_name(contract).text,
                format_double(reference.value).text);
}

bool verify_outcomes(struct plan *plan, uint64_t row_count, struct error *error)
{
    for (size_t i = 0; i < plan->list.count; i++) {
        const struct contract *contract = &plan->list.items[i];
        struct outcome *outcome = &plan->outcomes[i];

        outcome->reference = compute_score_reference(plan, i, row_count);
        if (!verify_score(contract, outcome->reference, outcome->score, error))
            return false;
        for (size_t column = 0; column < plan->column_count; column++)
            if (!verify_score(contract, outcome->output_references[column],
                              outcome->outputs[column], error))
                return false;
    }
    return true;
}

bool verify_residual_count(const struct pair_view *pair, struct error *error)
{
    uint64_t count = pair->row_count * pair->column_count;

    return (count * dtype_get_item_size(pair->target->dtype) == pair->target->size &&
            count * dtype_get_item_size(pair->prediction->dtype) == pair->prediction->size) ||
           fail(error, ERROR_INTERNAL, "%s residuals do not match the sizes of the inputs",
                format_count(count).text);
}
