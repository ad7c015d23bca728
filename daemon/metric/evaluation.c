#include "daemon/metric/evaluation.h"

#include <math.h>
#include <stdlib.h>

#include "daemon/metric/summation.h"
#include "daemon/metric/verification.h"

void plan_reset(struct plan *plan)
{
    plan->has_invalid_values = false;
    plan->heaviest_row = SIZE_MAX;
    for (size_t i = 0; i < plan->list.count; i++)
        plan->outcomes[i].refusal = ERROR_NONE;
}

static bool try_finish(struct plan *plan, size_t contract_index, struct totals_source source,
                       double *score)
{
    struct totals totals;

    plan_get_totals(plan, contract_index, source, &totals);
    return number_try_round(plan->list.items[contract_index].definition->finish(&totals), score);
}

static bool refuse_zero_weights(struct plan *plan, size_t contract_index, size_t column)
{
    struct outcome *outcome = &plan->outcomes[contract_index];

    if (!plan->list.items[contract_index].is_weighted ||
        mpq_sgn(plan->exact_sums[plan->weight_slot_index].column) != 0)
        return false;
    outcome->outputs[column] = NAN;
    outcome_refuse(outcome, ERROR_BAD_WEIGHTS, column);
    return true;
}

void finish_output_exactly(struct plan *plan, size_t contract_index, size_t column,
                           uint64_t row_count)
{
    double score;

    if (!refuse_zero_weights(plan, contract_index, column) &&
        try_finish(plan, contract_index, (struct totals_source){.term_count = row_count}, &score))
        outcome_set_output(&plan->outcomes[contract_index], column, score);
}

/* Scores a contract that is not mergeable. Fails only if memory allocation fails. */
static bool score_all_rows(struct plan *plan, const struct pair_view *pair, size_t contract_index,
                           size_t column_index)
{
    const struct contract *contract = &plan->list.items[contract_index];
    struct outcome *outcome = &plan->outcomes[contract_index];
    struct pair_view view = *pair;
    struct column column = {
        .parameter = contract->parameter,
        .reference_totals = plan_get_reference_totals(
            plan, contract_index, plan_get_estimates(plan, column_index), pair->row_count),
    };
    double *storage, score;

    if (!contract->is_weighted)
        view.weights = nullptr;
    plan_get_totals(plan, contract_index, (struct totals_source){.term_count = pair->row_count},
                    &column.totals);
    bool ok = pair_view_read_rows(&view, column_index, &column.rows, &storage) &&
              contract->definition->score_column(&column, &score,
                                                 &outcome->output_references[column_index]);
    if (ok)
        outcome_set_output(outcome, column_index, score);
    free(storage);
    return ok;
}

static bool evaluate_column(struct plan *plan, const struct pair_view *pair, size_t column,
                            struct error *error)
{
    struct totals_source balls = {plan_get_estimates(plan, column), .term_count = pair->row_count};
    size_t pending_indexes[CONTRACTS_PER_REQUEST_MAX], pending_count = 0;

    compute_output_references(plan, column, pair->row_count);
    for (size_t i = 0; i < plan->list.count; i++) {
        if (contract_is_mergeable(&plan->list.items[i]) &&
            try_finish(plan, i, balls, &plan->outcomes[i].outputs[column]))
            continue;
        plan_request_exact_sums(plan, i);
        pending_indexes[pending_count++] = i;
    }
    if (pending_count > 0 && !sum_column_exactly(plan, pair, column, false, error))
        return false;
    for (size_t i = 0; i < pending_count; i++) {
        size_t index = pending_indexes[i];
        if (refuse_zero_weights(plan, index, column) ||
            refuse_invalid_terms(plan, pair, index, column))
            continue;
        if (contract_is_mergeable(&plan->list.items[index]))
            finish_output_exactly(plan, index, column, pair->row_count);
        else if (!score_all_rows(plan, pair, index, column))
            return fail_out_of_memory(error);
    }
    return true;
}

bool try_finish_score(struct plan *plan, size_t contract_index, struct totals_source source)
{
    struct outcome *outcome = &plan->outcomes[contract_index];

    if (outcome->refusal)
        outcome->score = NAN;
    else if (plan->column_count == 1)
        outcome->score = outcome->outputs[0];
    else if (plan->list.items[contract_index].definition->pools_columns)
        return try_finish(plan, contract_index, source, &outcome->score);
    else
        outcome->score = compute_exact_mean(outcome->outputs, plan->column_count);
    return true;
}

static bool finish_score(struct plan *plan, const struct pair_view *pair, size_t contract_index,
                         struct error *error)
{
    struct totals_source source = {plan->pooled_estimates, true,
                                   pair->row_count * pair->column_count};

    if (try_finish_score(plan, contract_index, source))
        return true;
    for (size_t column = 0; column < pair->column_count; column++) {
        plan_request_exact_sums(plan, contract_index);
        if (!sum_column_exactly(plan, pair, column, false, error))
            return false;
        pool_exact_sums(plan, column);
    }
    source.estimates = nullptr;
    return try_finish_score(plan, contract_index, source);
}

bool plan_evaluate(struct plan *plan, const struct pair_view *pair, struct error *error)
{
    plan_reset(plan);
    for (size_t column = 0; column < pair->column_count; column++) {
        if ((column % TILE_COLUMNS_MAX == 0 && !estimate_tile(plan, pair, column, error)) ||
            !evaluate_column(plan, pair, column, error))
            return false;
        pool_estimates(plan, column);
    }
    for (size_t i = 0; i < plan->list.count; i++)
        if (!finish_score(plan, pair, i, error))
            return false;
    return verify_outcomes(plan, pair->row_count, error);
}
