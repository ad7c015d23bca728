/* correlation.c: Pearson's correlation coefficient and Lin's concordance correlation coefficient.
 *
 * The covariance follows from three variances: var(p - y) = var(p) + var(y) - 2 cov. */
#include "daemon/metric/definitions/common.h"

/* Each sum is followed by its sum of squares. */
enum {
    RESIDUALS,
    SQUARED_RESIDUALS,
    TARGETS,
    SQUARED_TARGETS,
    PREDICTIONS,
    SQUARED_PREDICTIONS
};

#define CORRELATION_STATISTICS                                \
    {&residual_sum,       &squared_residual_sum, &target_sum, \
     &squared_target_sum, &prediction_sum,       &squared_prediction_sum}

/* Sums of squares and of products about the means. */
struct dispersion {
    struct number target, prediction, twice_covariance;
};

static struct dispersion compute_dispersion(const struct totals *totals)
{
    const struct number *sums = totals->sums;
    struct number count = totals->count;
    struct number target = compute_total_squares(sums[TARGETS], sums[SQUARED_TARGETS], count);
    struct number prediction =
        compute_total_squares(sums[PREDICTIONS], sums[SQUARED_PREDICTIONS], count);
    struct number residual = compute_total_squares(sums[RESIDUALS], sums[SQUARED_RESIDUALS], count);

    return (struct dispersion){target, prediction,
                               number_subtract(number_add(target, prediction), residual)};
}

struct reference_dispersion {
    long double target, prediction, covariance;
    long double magnitude; /* The sum of the squares before cancellation. */
};

static struct reference_dispersion
compute_reference_dispersion(const struct reference_totals *totals)
{
    const long double *sums = totals->sums, count = totals->count;
    long double target =
        compute_reference_total_squares(sums[TARGETS], sums[SQUARED_TARGETS], count);
    long double prediction =
        compute_reference_total_squares(sums[PREDICTIONS], sums[SQUARED_PREDICTIONS], count);
    long double residual =
        compute_reference_total_squares(sums[RESIDUALS], sums[SQUARED_RESIDUALS], count);

    return (struct reference_dispersion){target, prediction, (target + prediction - residual) / 2,
                                         sums[SQUARED_TARGETS] + sums[SQUARED_PREDICTIONS] +
                                             sums[SQUARED_RESIDUALS]};
}

static long double clamp_correlation(long double value)
{
    return fminl(fmaxl(value, -1), 1);
}

static struct number finish_pearson(const struct totals *totals)
{
    struct dispersion dispersion = compute_dispersion(totals);

    return number_divide_by_sqrt(
        number_divide(dispersion.twice_covariance, number_make(totals->one.pool, 2)),
        number_multiply(dispersion.target, dispersion.prediction));
}

static struct reference_result compute_reference_pearson(const struct reference_totals *totals)
{
    struct reference_dispersion dispersion = compute_reference_dispersion(totals);
    long double denominator = sqrtl(dispersion.target) * sqrtl(dispersion.prediction);
    long double error_scale = 2 * (dispersion.magnitude / denominator +
                                   totals->sums[SQUARED_TARGETS] / dispersion.target +
                                   totals->sums[SQUARED_PREDICTIONS] / dispersion.prediction);

    return reference_make_result(clamp_correlation(dispersion.covariance / denominator),
                                 error_scale, totals->term_count);
}

static bool compute_all_pairs_pearson(const struct rows *rows, double parameter, double *score)
{
    return finish_all_pairs(&pearson_definition, BROADCAST_ALL_SUMS, rows, parameter, score);
}

static const struct control pearson_controls[] = {
    {"two rows swapped", VECTOR(1, 2, 3), VECTOR(1, 3, 2), .score = 0.5},
    {"every lane", ASCENDING, DESCENDING, .score = -1},
    {"huge offset", VECTOR(1, 2, 3), VECTOR(1e15 + 3, 1e15 + 1, 1e15 + 2), .score = -0.5},
    {"constant prediction", VECTOR(1, 2), VECTOR(0.1, 0.1), .refusal = ERROR_UNDEFINED_SCORE},
    {"mixed shapes", VECTOR(1, 2, 3), COLUMN(1, 2, 3), .refusal = ERROR_BAD_SHAPE},
};

const struct definition pearson_definition = {
    .name = "pearson",
    .formula = "cov(target, prediction) / sqrt(var(target) * var(prediction))",
    .refuses = "a constant target or prediction",
    .better = BETTER_HIGHER,
    .lowest = -1,
    .highest = 1,
    .statistics = CORRELATION_STATISTICS,
    .undefined_reason = "the target or the prediction is constant",
    .finish = finish_pearson,
    .compute_reference = compute_reference_pearson,
    .compute_all_pairs = compute_all_pairs_pearson,
    CONTROLS(pearson_controls),
};

/* The denominator equals mean(d^2) + 2 cov. */
static struct number finish_concordance(const struct totals *totals)
{
    struct number twice_covariance = compute_dispersion(totals).twice_covariance;

    return number_divide(twice_covariance,
                         number_add(totals->sums[SQUARED_RESIDUALS], twice_covariance));
}

static struct reference_result compute_reference_concordance(const struct reference_totals *totals)
{
    struct reference_dispersion dispersion = compute_reference_dispersion(totals);
    long double residuals = totals->sums[RESIDUALS];
    long double denominator =
        dispersion.target + dispersion.prediction + residuals * residuals / totals->count;

    return reference_make_result(clamp_correlation(2 * dispersion.covariance / denominator),
                                 8 * dispersion.magnitude / denominator, totals->term_count);
}

static bool compute_all_pairs_concordance(const struct rows *rows, double parameter, double *score)
{
    return finish_all_pairs(&concordance_definition, BROADCAST_ALL_SUMS, rows, parameter, score);
}

static const struct control concordance_controls[] = {
    {"shifted prediction", VECTOR(1, 3), VECTOR(3, 5), .score = 1.0 / 3},
    {"every lane", ASCENDING, DESCENDING, .score = -1},
    {"different constants", VECTOR(1, 1), VECTOR(2, 2), .score = 0},
    {"equal constants", VECTOR(0.1, 0.1), VECTOR(0.1, 0.1), .refusal = ERROR_UNDEFINED_SCORE},
    {"mixed shapes", VECTOR(1, 2, 3), COLUMN(1, 2, 3), .refusal = ERROR_BAD_SHAPE},
};

const struct definition concordance_definition = {
    .name = "concordance",
    .formula = "2 * cov(target, prediction) / (var(target) + var(prediction) + "
               "(mean(target) - mean(prediction))^2), with divisor n",
    .refuses = "a target and prediction that are the same constant",
    .better = BETTER_HIGHER,
    .lowest = -1,
    .highest = 1,
    .statistics = CORRELATION_STATISTICS,
    .undefined_reason = "the target and the prediction are the same constant",
    .finish = finish_concordance,
    .compute_reference = compute_reference_concordance,
    .compute_all_pairs = compute_all_pairs_concordance,
    CONTROLS(concordance_controls),
};
