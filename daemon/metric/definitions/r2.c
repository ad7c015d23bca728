/* r2.c: the coefficient of determination, and explained-variance, which ignores a bias. */
#include "daemon/metric/definitions/common.h"

enum {
    SQUARED_RESIDUALS,
    TARGETS,
    SQUARED_TARGETS,
    RESIDUALS
};

static struct number finish_r2(const struct totals *totals)
{
    const struct number *sums = totals->sums;
    struct number total_squares =
        compute_total_squares(sums[TARGETS], sums[SQUARED_TARGETS], totals->count);

    return number_subtract(totals->one, number_divide(sums[SQUARED_RESIDUALS], total_squares));
}

static struct reference_result compute_reference_r2(const struct reference_totals *totals)
{
    const long double *sums = totals->sums;
    long double total_squares =
        compute_reference_total_squares(sums[TARGETS], sums[SQUARED_TARGETS], totals->count);
    long double unexplained = sums[SQUARED_RESIDUALS] / total_squares;

    return reference_make_result(1 - unexplained,
                                 1 + 4 * unexplained * sums[SQUARED_TARGETS] / total_squares,
                                 totals->term_count);
}

static bool compute_all_pairs_r2(const struct rows *rows, double parameter, double *score)
{
    return finish_all_pairs(&r2_definition, BROADCAST_RESIDUAL_SUMS, rows, parameter, score);
}

static const struct control r2_controls[] = {
    {"perfect prediction", VECTOR(1, 2, 3), VECTOR(1, 2, 3), .score = 1},
    {"mean prediction", VECTOR(1, 3), VECTOR(2, 2), .score = 0},
    {"every lane", ASCENDING, DESCENDING, .score = -3},
    {"mean prediction in every lane", VECTOR(REPEAT_4(1, 2, 4, 5)), CONSTANT_16(3), .score = 0},
    {"constant target", VECTOR(0.1, 0.1, 0.1), VECTOR(0.1, 0.1, 0.2),
     .refusal = ERROR_UNDEFINED_SCORE},
    {"outlier of weight 0", VECTOR(1e300, 1, 3), VECTOR(0, 1, 2), VECTOR(0, 2, 2), .score = 0.5},
    {"mixed shapes", VECTOR(1, 2, 3), COLUMN(1, 2, 3), .refusal = ERROR_BAD_SHAPE},
};

const struct definition r2_definition = {
    .name = "r2",
    .alias = "r2_score",
    .formula = "1 - sum((prediction - target)^2) / sum((target - mean(target))^2)",
    .refuses = "a constant target",
    .better = BETTER_HIGHER,
    .lowest = -DBL_MAX,
    .highest = 1,
    .statistics = {&squared_residual_sum, &target_sum, &squared_target_sum},
    .undefined_reason = "the target is constant",
    .finish = finish_r2,
    .compute_reference = compute_reference_r2,
    .compute_all_pairs = compute_all_pairs_r2,
    CONTROLS(r2_controls),
};

static struct number finish_explained_variance(const struct totals *totals)
{
    struct totals centered = *totals;

    centered.sums[SQUARED_RESIDUALS] = compute_total_squares(
        totals->sums[RESIDUALS], totals->sums[SQUARED_RESIDUALS], totals->count);
    return finish_r2(&centered);
}

static struct reference_result
compute_reference_explained_variance(const struct reference_totals *totals)
{
    const long double *sums = totals->sums;
    long double total_squares =
        compute_reference_total_squares(sums[TARGETS], sums[SQUARED_TARGETS], totals->count);
    long double residual_squares =
        compute_reference_total_squares(sums[RESIDUALS], sums[SQUARED_RESIDUALS], totals->count);
    long double error_scale =
        1 + 8 * (sums[SQUARED_RESIDUALS] / total_squares) * (sums[SQUARED_TARGETS] / total_squares);

    return reference_make_result(1 - fmaxl(residual_squares, 0) / total_squares, error_scale,
                                 totals->term_count);
}

static bool compute_all_pairs_explained_variance(const struct rows *rows, double parameter,
                                                 double *score)
{
    return finish_all_pairs(&explained_variance_definition, BROADCAST_ALL_SUMS, rows, parameter,
                            score);
}

static const struct control explained_variance_controls[] = {
    {"shifted prediction", VECTOR(1, 2, 3), VECTOR(11, 12, 13), .score = 1},
    {"huge shift", VECTOR(0, 4), VECTOR(1e15, 1e15 + 2), .score = 0.75},
    {"every lane", ASCENDING, DESCENDING, .score = -3},
    {"constant target", VECTOR(0.1, 0.1), VECTOR(0.1, 0.2), .refusal = ERROR_UNDEFINED_SCORE},
    {"mixed shapes", VECTOR(1, 2, 3), COLUMN(1, 2, 3), .refusal = ERROR_BAD_SHAPE},
};

const struct definition explained_variance_definition = {
    .name = "explained-variance",
    .alias = "explained_variance_score",
    .formula = "1 - var(prediction - target) / var(target)",
    .refuses = "a constant target",
    .better = BETTER_HIGHER,
    .lowest = -DBL_MAX,
    .highest = 1,
    .statistics = {&squared_residual_sum, &target_sum, &squared_target_sum, &residual_sum},
    .undefined_reason = "the target is constant",
    .finish = finish_explained_variance,
    .compute_reference = compute_reference_explained_variance,
    .compute_all_pairs = compute_all_pairs_explained_variance,
    CONTROLS(explained_variance_controls),
};
