/* signed_error.c: bias and pinball, which depend on the sign of each residual. */
#include "daemon/metric/definitions/common.h"

/* The magnitudes bound the reference's error in the signed sum. */
enum {
    RESIDUALS,
    ABSOLUTE_RESIDUALS
};

static struct reference_result compute_reference_bias(const struct reference_totals *totals)
{
    return reference_make_result(totals->sums[RESIDUALS] / totals->count,
                                 totals->sums[ABSOLUTE_RESIDUALS] / totals->count,
                                 totals->term_count);
}

static bool compute_all_pairs_bias(const struct rows *rows, double parameter, double *score)
{
    return finish_all_pairs(&bias_definition, BROADCAST_ALL_SUMS, rows, parameter, score);
}

static const struct control bias_controls[] = {
    {"prediction too low", VECTOR(1, 2, 3), VECTOR(2, 0, 1), .score = -1},
    {"cancellation in every lane", ASCENDING, DESCENDING, .score = 0},
    {"weights in every lane", ASCENDING, DESCENDING, ASCENDING, .score = -6},
    {"huge residuals that cancel", VECTOR(0, 0, 0), VECTOR(1e300, 3, -1e300), .score = 1},
    {"mixed shapes", VECTOR(1, 2, 3), COLUMN(1, 2, 3), .refusal = ERROR_BAD_SHAPE},
};

const struct definition bias_definition = {
    .name = "bias",
    .formula = "sum(prediction - target) / n",
    .better = BETTER_ZERO,
    .lowest = -DBL_MAX,
    .highest = DBL_MAX,
    .statistics = {&residual_sum, &absolute_residual_sum},
    .finish = finish_mean,
    .compute_reference = compute_reference_bias,
    .compute_all_pairs = compute_all_pairs_bias,
    CONTROLS(bias_controls),
};

static bool is_valid_alpha(double alpha)
{
    return alpha >= 0 && alpha <= 1;
}

/* A row's loss is max(d, 0) - alpha d, so every alpha uses the same two sums. */
static struct number finish_pinball(const struct totals *totals)
{
    const struct number *sums = totals->sums;
    struct number positive_residuals = number_divide(
        number_add(sums[ABSOLUTE_RESIDUALS], sums[RESIDUALS]), number_make(totals->one.pool, 2));
    struct number loss =
        number_subtract(positive_residuals, number_multiply(totals->parameter, sums[RESIDUALS]));

    return number_divide(loss, totals->count);
}

static struct reference_result compute_reference_pinball(const struct reference_totals *totals)
{
    long double alpha = totals->parameter, absolutes = totals->sums[ABSOLUTE_RESIDUALS];
    long double above = fmaxl(absolutes + totals->sums[RESIDUALS], 0) / 2;
    long double below = fmaxl(absolutes - totals->sums[RESIDUALS], 0) / 2;

    return reference_make_result((alpha * below + (1 - alpha) * above) / totals->count,
                                 absolutes / totals->count, totals->term_count);
}

static bool compute_all_pairs_pinball(const struct rows *rows, double parameter, double *score)
{
    return finish_all_pairs(&pinball_definition, BROADCAST_ALL_SUMS, rows, parameter, score);
}

static const struct control pinball_controls[] = {
    {"prediction too low", VECTOR(4), VECTOR(0), .parameter = 0.75, .score = 3},
    {"prediction too high", VECTOR(0), VECTOR(4), .parameter = 0.75, .score = 1},
    {"one-sided loss", VECTOR(0, 1), VECTOR(1e300, 0), .parameter = 1, .score = 0.5},
    {"every lane", ASCENDING, DESCENDING, .parameter = 0.25, .score = 90.0 / 19},
    {"mixed shapes", VECTOR(1, 2, 3), COLUMN(1, 2, 3), .refusal = ERROR_BAD_SHAPE},
};

const struct definition pinball_definition = {
    .name = "pinball",
    .alias = "mean_pinball_loss",
    .formula = "sum(max(alpha * (target - prediction), (1 - alpha) * (prediction - target))) / n",
    .highest = DBL_MAX,
    .parameter = {"alpha", "from 0 to 1", is_valid_alpha, .alias_default = 0.5},
    .statistics = {&residual_sum, &absolute_residual_sum},
    .finish = finish_pinball,
    .compute_reference = compute_reference_pinball,
    .compute_all_pairs = compute_all_pairs_pinball,
    CONTROLS(pinball_controls),
};
