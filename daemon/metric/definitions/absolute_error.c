/* absolute_error.c: mae, max-error and wmape. */
#include "daemon/metric/definitions/common.h"

static bool compute_all_pairs_mae(const struct rows *rows, double parameter, double *score)
{
    return finish_all_pairs(&mae_definition, BROADCAST_ALL_SUMS, rows, parameter, score);
}

static const struct control mae_controls[] = {
    {"residuals of both signs", VECTOR(1, 2, 3), VECTOR(2, 2, 1), .score = 1},
    {"every lane", ASCENDING, DESCENDING, .score = 180.0 / 19},
    {"rounding tie", VECTOR(-0x1p-53), VECTOR(1), .score = 1},
    {"rounding tie in every lane", CONSTANT_16(-0x1p-53), CONSTANT_16(1), .score = 1},
    {"weights in every lane", ASCENDING, DESCENDING, ASCENDING, .score = 180.0 / 19},
    {"weighted rounding tie", CONSTANT_16(-0x1p-53), CONSTANT_16(1), CONSTANT_16(0.1), .score = 1},
    {"mixed shapes", VECTOR(1, 2, 3), COLUMN(1, 2, 3), .refusal = ERROR_BAD_SHAPE},
};

const struct definition mae_definition = {
    .name = "mae",
    .alias = "mean_absolute_error",
    .formula = "sum(|prediction - target|) / n",
    .highest = DBL_MAX,
    .statistics = {&absolute_residual_sum},
    .finish = finish_mean,
    .compute_reference = compute_reference_mean,
    .compute_all_pairs = compute_all_pairs_mae,
    CONTROLS(mae_controls),
};

static const struct statistic maximum_residual = {
    "maximum-residual", REDUCE_MAXIMUM, MINUEND_PREDICTION, .subtrahend = SUBTRAHEND_TARGET};

static struct number finish_max_error(const struct totals *totals)
{
    return totals->sums[0];
}

static struct reference_result compute_reference_max_error(const struct reference_totals *totals)
{
    return reference_make_result(totals->sums[0], totals->sums[0], 1);
}

static bool compute_all_pairs_max_error(const struct rows *rows, double, double *score)
{
    double y_min = INFINITY, y_max = -INFINITY, maximum = 0;

    for (size_t row = 0; row < rows->count; row++) {
        y_min = fmin(y_min, rows->target[row]);
        y_max = fmax(y_max, rows->target[row]);
    }
    for (size_t row = 0; row < rows->count; row++)
        maximum = fmax(maximum, fmax(fabs(rows->prediction[row] - y_min),
                                     fabs(rows->prediction[row] - y_max)));
    *score = maximum;
    return true;
}

static const struct control max_error_controls[] = {
    {"negative residual", VECTOR(30, 0), VECTOR(10, 5), .score = 20},
    {"every lane", ASCENDING, DESCENDING, .score = 18},
    {"NaN", VECTOR(1, 2), VECTOR(NAN, 9), .refusal = ERROR_NOT_FINITE},
    {"overflow", VECTOR(-DBL_MAX), VECTOR(DBL_MAX), .refusal = ERROR_SCORE_OVERFLOW},
    {"mixed shapes", VECTOR(1, 2, 3), COLUMN(1, 2, 3), .refusal = ERROR_BAD_SHAPE},
};

const struct definition max_error_definition = {
    .name = "max-error",
    .alias = "max_error",
    .formula = "max(|prediction - target|)",
    .highest = DBL_MAX,
    .is_unweighted_only = true,
    .statistics = {&maximum_residual},
    .finish = finish_max_error,
    .compute_reference = compute_reference_max_error,
    .compute_all_pairs = compute_all_pairs_max_error,
    CONTROLS(max_error_controls),
};

static const struct statistic absolute_target_sum = {"absolute-targets", REDUCE_SUM_ABSOLUTES,
                                                     .minuend = MINUEND_TARGET};

static struct number finish_wmape(const struct totals *totals)
{
    return number_divide(totals->sums[0], totals->sums[1]);
}

static struct reference_result compute_reference_wmape(const struct reference_totals *totals)
{
    long double wmape = totals->sums[0] / totals->sums[1];

    return reference_make_result(wmape, wmape, totals->term_count);
}

static bool compute_all_pairs_wmape(const struct rows *rows, double parameter, double *score)
{
    return finish_all_pairs(&wmape_definition, BROADCAST_RESIDUAL_SUMS, rows, parameter, score);
}

static const struct control wmape_controls[] = {
    {"targets of both signs", VECTOR(-3, 0, 5), VECTOR(-2, 1, 5), .score = 0.25},
    {"every lane", ASCENDING, DESCENDING, .score = 18.0 / 19},
    {"nonzero target of weight 0", VECTOR(0, 1), VECTOR(1, 1), VECTOR(1, 0),
     .refusal = ERROR_UNDEFINED_SCORE},
    {"mixed shapes", VECTOR(1, 2, 3), COLUMN(1, 2, 3), .refusal = ERROR_BAD_SHAPE},
};

const struct definition wmape_definition = {
    .name = "wmape",
    .formula = "sum(|prediction - target|) / sum(|target|)",
    .refuses = "targets that are all 0",
    .highest = DBL_MAX,
    .statistics = {&absolute_residual_sum, &absolute_target_sum},
    .undefined_reason = "every target is 0",
    .finish = finish_wmape,
    .compute_reference = compute_reference_wmape,
    .compute_all_pairs = compute_all_pairs_wmape,
    CONTROLS(wmape_controls),
};
