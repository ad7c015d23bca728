/* d2_pinball.c: d2-pinball and d2-absolute-error.
 *
 * The null loss is that of predicting the target's alpha-quantile. Every value between the lower
 * and the upper quantile has the same loss, so the lower one is used. */
#include "daemon/metric/definitions/common.h"
#include "daemon/numeric/branchless.h"
#include "daemon/numeric/quantile.h"

/* Twice the sum of the pinball loss, from sums of non-negative terms. */
static long double compute_reference_loss(const struct rows *rows, double alpha)
{
    long double excess = 0, shortfall = 0;

    for (size_t row = 0; row < rows->count; row++) {
        long double prediction =
            rows->prediction ? rows->prediction[row] : rows->constant_prediction;
        long double residual =
            (prediction - rows->target[row]) * (rows->weights ? rows->weights[row] : 1);
        excess += fabsl(residual) + residual;
        shortfall += fabsl(residual) - residual;
    }
    return alpha * shortfall + (1.0L - alpha) * excess;
}

/* Checks the weight on each side of `value`, with a margin for rounding. */
static bool is_target_quantile(const struct rows *rows, double alpha, double value)
{
    long double weight_below = 0, weight_above = 0, total_weight = 0;

    for (size_t row = 0; row < rows->count; row++) {
        double target = rows->target[row], weight = rows->weights ? rows->weights[row] : 1;
        weight_below += select_double(target < value, weight, 0);
        weight_above += select_double(target > value, weight, 0);
        total_weight += weight;
    }
    long double limit = total_weight + total_weight * rows->count * DBL_EPSILON;
    return weight_below <= alpha * limit && weight_above <= (1.0L - alpha) * limit;
}

static struct reference_result compute_reference_d2(const struct rows *rows, double alpha,
                                                    double quantile)
{
    struct rows null_rows = {rows->target, nullptr, rows->weights, rows->count, quantile};

    if (!is_target_quantile(rows, alpha, quantile))
        return (struct reference_result){NAN, NAN};
    long double ratio =
        compute_reference_loss(rows, alpha) / compute_reference_loss(&null_rows, alpha);
    return reference_make_result(1 - ratio, 1 + ratio, rows->count);
}

/* Twice the sum of the pinball loss: sum(|d|) + (1 - 2 alpha) sum(d). */
static struct number compute_loss(struct number absolute_sum, struct number sum, double alpha)
{
    struct number slope =
        number_subtract(number_make(sum.pool, 1), number_make(sum.pool, 2 * alpha));

    return number_add(absolute_sum, number_multiply(slope, sum));
}

/* Stores the quantile, and the result of compute_loss for predicting it. Fails only if memory
 * allocation fails. */
static bool compute_null_loss(const struct rows *rows, double alpha, struct rational_pool *pool,
                              double *quantile, struct number *loss)
{
    struct quantile_input input = {rows->target, rows->prediction, rows->weights, rows->count};
    mpq_ptr absolute_sum = rational_pool_allocate(pool), sum = rational_pool_allocate(pool);
    struct quantile_rows selected;

    if (!quantile_select_rows(&input, ORDER_BY_TARGET, alpha, &selected))
        return false;
    *quantile = rows->target[selected.lower];
    struct rows null_rows = {rows->target, nullptr, rows->weights, rows->count, *quantile};
    if (!statistic_reduce_rows(&absolute_residual_sum, 0, &null_rows, absolute_sum, nullptr) ||
        !statistic_reduce_rows(&residual_sum, 0, &null_rows, sum, nullptr))
        return false;
    *loss = compute_loss((struct number){.pool = pool, .exact = absolute_sum},
                         (struct number){.pool = pool, .exact = sum}, alpha);
    return true;
}

static double round_d2(struct number loss, struct number null_loss)
{
    return number_round(number_subtract(number_make(loss.pool, 1), number_divide(loss, null_loss)));
}

static bool score_d2(const struct column *column, double alpha, double *score,
                     struct reference_result *reference)
{
    struct number loss = compute_loss(column->totals.sums[0], column->totals.sums[1], alpha);
    struct number null_loss;
    double quantile;

    if (!compute_null_loss(&column->rows, alpha, loss.pool, &quantile, &null_loss))
        return false;
    *score = round_d2(loss, null_loss);
    *reference = compute_reference_d2(&column->rows, alpha, quantile);
    return true;
}

static bool score_d2_pinball(const struct column *column, double *score,
                             struct reference_result *reference)
{
    return score_d2(column, column->parameter, score, reference);
}

/* From the rounded all-pairs value of `pinball`. Broadcasting does not change the null loss. */
static bool compute_all_pairs_d2_pinball(const struct rows *rows, double alpha, double *score)
{
    struct rational_pool pool = {};
    struct number null_loss;
    double quantile, mean_loss;
    bool ok = pinball_definition.compute_all_pairs(rows, alpha, &mean_loss) &&
              compute_null_loss(rows, alpha, &pool, &quantile, &null_loss);

    *score = NAN;
    if (ok && isfinite(mean_loss))
        *score = round_d2(number_multiply(number_make(&pool, mean_loss),
                                          number_make_count(&pool, 2 * rows->count)),
                          null_loss);
    rational_pool_free(&pool);
    return ok;
}

static bool is_valid_alpha(double alpha)
{
    return alpha >= 0 && alpha <= 1;
}

static const struct control d2_pinball_controls[] = {
    {"perfect prediction", VECTOR(1, 2, 3), VECTOR(1, 2, 3), .parameter = 0.9, .score = 1},
    {"quantile prediction", VECTOR(1, 2, 4), VECTOR(4, 4, 4), .parameter = 0.9, .score = 0},
    {"asymmetric loss", VECTOR(0, 4, 8), VECTOR(0, 4, 4), .parameter = 0.25, .score = 2.0 / 3},
    {"weighted quantile", VECTOR(0, 4, 8), VECTOR(0, 4, 4), VECTOR(1, 1, 6), .parameter = 0.25,
     .score = 1.0 / 3},
    {"null loss of 0", VECTOR(1, 2), VECTOR(2, 1), .parameter = 1,
     .refusal = ERROR_UNDEFINED_SCORE},
};

const struct definition d2_pinball_definition = {
    .name = "d2-pinball",
    .alias = "d2_pinball_score",
    .formula = "1 - pinball loss / pinball loss of the target's alpha-quantile",
    .refuses = "a constant target, alpha of 0 or 1",
    .better = BETTER_HIGHER,
    .lowest = -DBL_MAX,
    .highest = 1,
    .parameter = {"alpha", "from 0 to 1", is_valid_alpha, .alias_default = 0.5},
    .statistics = {&absolute_residual_sum, &residual_sum},
    .undefined_reason = "the target is constant, or alpha is 0 or 1",
    .score_column = score_d2_pinball,
    .compute_all_pairs = compute_all_pairs_d2_pinball,
    CONTROLS(d2_pinball_controls),
};

static bool score_d2_absolute_error(const struct column *column, double *score,
                                    struct reference_result *reference)
{
    return score_d2(column, 0.5, score, reference);
}

static bool compute_all_pairs_d2_absolute_error(const struct rows *rows, double, double *score)
{
    return compute_all_pairs_d2_pinball(rows, 0.5, score);
}

static const struct control d2_absolute_error_controls[] = {
    {"median prediction", VECTOR(1, 2, 4, 9), VECTOR(3, 3, 3, 3), .score = 0},
    {"every lane", ASCENDING, DESCENDING, .score = -1},
    {"constant target", VECTOR(0.1, 0.1), VECTOR(0.1, 0.2), .refusal = ERROR_UNDEFINED_SCORE},
    {"constant where weighted", VECTOR(1, 1, 2), VECTOR(1, 2, 3), VECTOR(1, 1, 0),
     .refusal = ERROR_UNDEFINED_SCORE},
};

const struct definition d2_absolute_error_definition = {
    .name = "d2-absolute-error",
    .alias = "d2_absolute_error_score",
    .formula = "1 - sum(|prediction - target|) / sum(|median(target) - target|)",
    .refuses = "a constant target",
    .better = BETTER_HIGHER,
    .lowest = -DBL_MAX,
    .highest = 1,
    .statistics = {&absolute_residual_sum, &residual_sum},
    .undefined_reason = "the target is constant",
    .score_column = score_d2_absolute_error,
    .compute_all_pairs = compute_all_pairs_d2_absolute_error,
    CONTROLS(d2_absolute_error_controls),
};
