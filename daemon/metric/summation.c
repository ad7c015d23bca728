#include "daemon/metric/summation.h"

#include <math.h>

#include "daemon/numeric/kernel.h"
#include "daemon/numeric/scalar_sums.h"

static size_t find_heaviest_row(const struct pair_view *pair)
{
    struct block_buffer buffer;
    size_t heaviest_row = 0;
    double maximum = 0;

    for (size_t row = 0; row < pair->row_count; row += BLOCK_ROWS_MAX) {
        struct block block = pair_view_read_block(pair, 0, row, &buffer);
        struct differences weights = {block.weights, .row_count = block.row_count};
        struct ball block_maximum;

        active_kernel->sum_with_bounds(REDUCE_MAXIMUM, &weights, &block_maximum);
        for (size_t i = 0; block_maximum.high > maximum && i < block.row_count; i++) {
            if (block.weights[i] == block_maximum.high) {
                maximum = block_maximum.high;
                heaviest_row = row + i;
            }
        }
    }
    return heaviest_row;
}

/* The reference's pivot is from a row of maximal weight, so the squares about it are at most n + 1
 * times those about the mean. A ball has bits to spare, and saves the subtraction unless a second
 * value suggests a large offset; a wrong guess only costs an exact pass. */
static struct estimate make_pivoted_estimate(struct plan *plan, const struct slot *slot,
                                             const struct pair_view *pair, size_t column)
{
    auto read_value = slot->statistic->minuend == MINUEND_TARGET ? pair_view_read_target
                                                                 : pair_view_read_prediction;

    if (slot->is_weighted && plan->heaviest_row == SIZE_MAX)
        plan->heaviest_row = find_heaviest_row(pair);

    size_t row = slot->is_weighted ? plan->heaviest_row : 0;
    double pivot = read_value(pair, column, row);
    double other = read_value(pair, column, (row + pair->row_count / 2) % pair->row_count);
    return (struct estimate){.reference_pivot = pivot,
                             .ball_pivot = fabs(other - pivot) > fabs(pivot) / 256 ? 0 : pivot};
}

static void reset_estimates(struct plan *plan, const struct pair_view *pair, size_t column)
{
    struct estimate *estimates = plan_get_estimates(plan, column);

    for (size_t i = 0; i < plan->slot_count; i++)
        estimates[i] = plan->slots[i].statistic->subtrahend == SUBTRAHEND_PIVOT
                           ? make_pivoted_estimate(plan, &plan->slots[i], pair, column)
                           : (struct estimate){};
}

/* Selects a slot's operands, after storing the result of `compute_terms`, if any, in `terms`. */
static struct differences load_differences(const struct slot *slot, term_function *compute_terms,
                                           struct block block, double *terms)
{
    if (!slot->is_weighted)
        block.weights = nullptr;
    if (compute_terms)
        compute_terms(&block, slot->parameter, terms);
    return statistic_get_differences(slot->statistic, &block, terms);
}

static void add_reference(const struct slot *slot, const struct block *block,
                          struct estimate *estimate)
{
    double terms[BLOCK_ROWS_MAX];
    struct differences differences =
        load_differences(slot, slot->statistic->compute_reference_terms, *block, terms);

    differences.pivot = estimate->reference_pivot;
    scalar_sum_add_block(&estimate->reference, slot->statistic->reduction, &differences);
}

static struct ball combine_balls(enum reduction reduction, struct ball a, struct ball b)
{
    if (reduction != REDUCE_MAXIMUM)
        return ball_add(a, b);
    return a.high >= b.high || isnan(a.high) ? a : b;
}

static bool fail_miscounted(struct error *error, uint64_t expected_count, uint64_t actual_count)
{
    return fail(error, ERROR_INTERNAL, "expected %s residuals, but the kernel counted %s",
                format_count(expected_count).text, format_count(actual_count).text);
}

static bool estimate_block(const struct plan *plan, const struct block *block, bool is_first,
                           struct estimate *estimates, struct error *error)
{
    double terms[BLOCK_ROWS_MAX];

    for (size_t i = 0; i < plan->slot_count; i++) {
        const struct slot *slot = &plan->slots[i];
        enum reduction reduction = slot->statistic->reduction;
        struct differences differences =
            load_differences(slot, slot->statistic->compute_terms, *block, terms);
        struct ball ball;

        differences.pivot = estimates[i].ball_pivot;
        size_t count = active_kernel->sum_with_bounds(reduction, &differences, &ball);
        if (count != block->row_count)
            return fail_miscounted(error, block->row_count, count);
        estimates[i].ball = is_first ? ball : combine_balls(reduction, estimates[i].ball, ball);
        add_reference(slot, block, &estimates[i]);
    }
    return true;
}

/* A full pass, used only after a sum was non-finite. */
static bool check_values(struct plan *plan, const struct pair_view *pair, size_t column,
                         struct error *error)
{
    struct block_buffer buffer;

    for (size_t row = 0; !plan->has_invalid_values && row < pair->row_count;
         row += BLOCK_ROWS_MAX) {
        struct block block = pair_view_read_block(pair, column, row, &buffer);
        for (size_t i = 0; i < block.row_count; i++)
            plan->has_invalid_values |=
                !isfinite(block.target[i]) || !isfinite(block.prediction[i]) ||
                (block.weights && !(isfinite(block.weights[i]) && block.weights[i] >= 0));
    }
    return !plan->has_invalid_values ||
           fail(error, ERROR_NOT_FINITE, "a value is non-finite, or a weight is negative");
}

static bool are_balls_finite(const struct plan *plan, size_t column)
{
    for (size_t i = 0; i < plan->slot_count; i++)
        if (!isfinite(plan_get_estimates(plan, column)[i].ball.high))
            return false;
    return true;
}

bool estimate_tile(struct plan *plan, const struct pair_view *pair, size_t first_column,
                   struct error *error)
{
    size_t end_column = first_column + TILE_COLUMNS_MAX < pair->column_count
                            ? first_column + TILE_COLUMNS_MAX
                            : pair->column_count;
    struct block_buffer buffer;

    for (size_t column = first_column; column < end_column; column++)
        reset_estimates(plan, pair, column);
    for (size_t row = 0; row < pair->row_count; row += BLOCK_ROWS_MAX) {
        for (size_t column = first_column; column < end_column; column++) {
            struct block block = pair_view_read_block(pair, column, row, &buffer);
            if (!estimate_block(plan, &block, row == 0, plan_get_estimates(plan, column), error))
                return false;
        }
    }
    for (size_t column = first_column; column < end_column; column++)
        if (!are_balls_finite(plan, column) && !check_values(plan, pair, column, error))
            return false;
    return true;
}

/* Counts the rows with a non-finite term, and stores the first. */
static size_t find_invalid_terms(const struct slot *slot, const struct pair_view *pair,
                                 size_t column, size_t *first_row)
{
    struct block_buffer buffer;
    double terms[BLOCK_ROWS_MAX];
    size_t count = 0;

    for (size_t row = 0; slot->statistic->compute_terms && row < pair->row_count;
         row += BLOCK_ROWS_MAX) {
        struct block block = pair_view_read_block(pair, column, row, &buffer);
        slot->statistic->compute_terms(&block, slot->parameter, terms);
        for (size_t i = 0; i < block.row_count; i++)
            if (!isfinite(terms[i]) && count++ == 0)
                *first_row = row + i;
    }
    return count;
}

/* Each row that the accumulator omitted must have a non-finite term. */
static bool check_added_count(struct plan *plan, const struct pair_view *pair, size_t column,
                              size_t slot_index, struct error *error)
{
    uint64_t count = plan->exact_sums[slot_index].added_count;
    size_t first_row;

    if (count == pair->row_count)
        return true;
    if (!check_values(plan, pair, column, error))
        return false;
    count += find_invalid_terms(&plan->slots[slot_index], pair, column, &first_row);
    return count == pair->row_count || fail_miscounted(error, pair->row_count, count);
}

static bool reset_exact_sums(struct plan *plan)
{
    if (!plan_prepare_exact_sums(plan))
        return false;
    for (size_t i = 0; i < plan->slot_count; i++) {
        struct exact_sum *sum = &plan->exact_sums[i];
        if (!plan->slots[i].needs_exact_sum)
            continue;
        if (!sum->accumulator) { /* A flush leaves it empty, so it is initialized once. */
            sum->accumulator = zone_allocate(plan->zone, 1, sizeof *sum->accumulator);
            if (!sum->accumulator)
                return false;
            accumulator_init(sum->accumulator, sum->column);
        }
        mpq_set_ui(sum->column, 0, 1);
        sum->added_count = 0;
    }
    return true;
}

static bool needs_exact_pass(const struct plan *plan)
{
    for (size_t i = 0; i < plan->slot_count; i++)
        if (plan->slots[i].needs_exact_sum)
            return true;
    return false;
}

static void add_block_exactly(const struct slot *slot, const struct block *block,
                              struct exact_sum *sum)
{
    double terms[BLOCK_ROWS_MAX];
    struct differences differences =
        load_differences(slot, slot->statistic->compute_terms, *block, terms);

    sum->added_count +=
        accumulator_add_block(sum->accumulator, slot->statistic->reduction, &differences);
}

bool sum_column_exactly(struct plan *plan, const struct pair_view *pair, size_t column,
                        bool needs_references, struct error *error)
{
    struct block_buffer buffer;
    bool ok = true;

    if (!reset_exact_sums(plan))
        return fail_out_of_memory(error);
    if (!needs_exact_pass(plan))
        return true;
    if (needs_references)
        reset_estimates(plan, pair, column);
    for (size_t row = 0; row < pair->row_count; row += BLOCK_ROWS_MAX) {
        struct block block = pair_view_read_block(pair, column, row, &buffer);
        for (size_t i = 0; i < plan->slot_count; i++) {
            if (!plan->slots[i].needs_exact_sum)
                continue;
            add_block_exactly(&plan->slots[i], &block, &plan->exact_sums[i]);
            if (needs_references)
                add_reference(&plan->slots[i], &block, &plan_get_estimates(plan, column)[i]);
        }
    }
    for (size_t i = 0; i < plan->slot_count; i++) {
        if (!plan->slots[i].needs_exact_sum)
            continue;
        plan->slots[i].needs_exact_sum = false;
        accumulator_flush(plan->exact_sums[i].accumulator);
        ok = ok && check_added_count(plan, pair, column, i, error);
    }
    return ok;
}

static void refuse_rows_outside_domain(const struct contract *contract,
                                       const struct pair_view *pair, size_t column,
                                       struct outcome *outcome)
{
    const char *first_violation = nullptr;
    size_t count = 0, first_row = 0;

    for (size_t row = 0; row < pair->row_count; row++) {
        const char *violation = contract->definition->check_domain(
            pair_view_read_target(pair, column, row), pair_view_read_prediction(pair, column, row),
            contract->parameter);
        if (violation && !first_violation) {
            first_violation = violation;
            first_row = row;
        }
        count += violation && strcmp(violation, first_violation) == 0;
    }
    if (count > 0 && outcome_refuse(outcome, ERROR_UNDEFINED_SCORE, column)) {
        outcome->domain_violation = first_violation;
        outcome->invalid_count = count;
        outcome->first_invalid_row = first_row;
    }
}

bool refuse_invalid_terms(struct plan *plan, const struct pair_view *pair, size_t contract_index,
                          size_t column)
{
    const struct contract *contract = &plan->list.items[contract_index];
    struct outcome *outcome = &plan->outcomes[contract_index];

    for (size_t i = 0; i < definition_count_statistics(contract->definition); i++) {
        size_t slot_index = plan->slot_indexes[contract_index][i];
        if (plan->exact_sums[slot_index].added_count == pair->row_count)
            continue;
        outcome->outputs[column] = NAN;
        if (contract->definition->check_domain)
            refuse_rows_outside_domain(contract, pair, column, outcome);
        if (outcome_refuse(outcome, ERROR_SCORE_OVERFLOW, column))
            outcome->invalid_count = find_invalid_terms(&plan->slots[slot_index], pair, column,
                                                        &outcome->first_invalid_row);
        return true;
    }
    return false;
}

void pool_estimates(struct plan *plan, size_t column)
{
    const struct estimate *estimates = plan_get_estimates(plan, column);

    for (size_t i = 0; i < plan->slot_count; i++) {
        struct estimate *pooled = &plan->pooled_estimates[i];
        *pooled = column == 0
                      ? estimates[i]
                      : (struct estimate){ball_add(pooled->ball, estimates[i].ball),
                                          .reference = pooled->reference + estimates[i].reference};
    }
}

void pool_exact_sums(struct plan *plan, size_t column)
{
    for (size_t i = 0; i < plan->slot_count; i++) {
        struct exact_sum *sum = &plan->exact_sums[i];
        if (column == 0)
            mpq_set(sum->pooled, sum->column);
        else
            mpq_add(sum->pooled, sum->pooled, sum->column);
    }
}
