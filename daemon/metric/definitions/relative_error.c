/* relative_error.c: mape and smape. */
#include <stdlib.h>

#include "daemon/metric/definitions/rounded_terms.h"
#include "daemon/numeric/radix_sort.h"

DEFINE_TERM_STATISTIC(relative_error_sum, TERM_RELATIVE_ERROR, 0, .name = "relative-errors");
DEFINE_TERM_STATISTIC(symmetric_error_sum, TERM_SYMMETRIC_ERROR, 0, .name = "symmetric-errors");

static const char *check_mape_domain(double target, double, double)
{
    return target != 0 ? nullptr : "a target of 0";
}

/* Kahan's summation, whose error does not grow with the number of addends of one sign. */
struct compensated_sum {
    double value, excess;
};

static void add_compensated(struct compensated_sum *sum, double addend)
{
    double corrected = addend - sum->excess, value = sum->value + corrected;

    *sum = (struct compensated_sum){value, (value - sum->value) - corrected};
}

/* The mean of max(sign (y[j] - p[i]), 0) / |y[j]| over all i and j, for sorted `y` and `p` and a
 * sign of 1 or -1. It visits both in the order of sign * value, so no addend is negative. */
static double compute_one_sided_mean(const double *y, const double *p, size_t count, int sign)
{
    struct compensated_sum distance = {}, mean = {}; /* distance: from the i visited predictions. */
    double previous = 0, n = (double)count;

    for (size_t i = 0, j = 0; j < count;) {
        double target = sign * y[sign > 0 ? j : count - 1 - j];
        double prediction = i < count ? sign * p[sign > 0 ? i : count - 1 - i] : INFINITY;
        double value = prediction < target ? prediction : target;

        if (i > 0)
            add_compensated(&distance, (value - previous) * ((double)i / n));
        previous = value;
        if (prediction < target) {
            i++;
        } else {
            add_compensated(&mean, distance.value / fabs(target) / n);
            j++;
        }
    }
    return mean.value;
}

static bool compute_all_pairs_mape(const struct rows *rows, double, double *score)
{
    double *y = copy_sorted_values(rows->target, rows->count);
    double *p = copy_sorted_values(rows->prediction, rows->count);
    bool is_allocated = y && p;

    if (is_allocated) {
        double mean = compute_one_sided_mean(y, p, rows->count, 1) +
                      compute_one_sided_mean(y, p, rows->count, -1);
        *score = isfinite(mean) ? mean : NAN;
    }
    free(y);
    free(p);
    return is_allocated;
}

static const struct control mape_controls[] = {
    {"targets of both signs", VECTOR(2, -4), VECTOR(3, -3), .score = 0.375},
    {"every lane", ASCENDING, DESCENDING, .score = 2.3265230008345537},
    {"weights in every lane", ASCENDING, DESCENDING, ASCENDING, .score = 180.0 / 190},
    {"residual overflows", VECTOR(-DBL_MAX), VECTOR(DBL_MAX), .score = 2},
    {"term overflows", VECTOR(0.5, 1, 1), VECTOR(DBL_MAX, 1, 1), .refusal = ERROR_SCORE_OVERFLOW},
    {"target of 0", VECTOR(1, 0), VECTOR(1, 0), .refusal = ERROR_UNDEFINED_SCORE},
    {"mixed shapes", VECTOR(1, 2, 3), COLUMN(1, 2, 3), .refusal = ERROR_BAD_SHAPE},
};

const struct definition mape_definition = {
    .name = "mape",
    .alias = "mean_absolute_percentage_error",
    .formula = "sum(|prediction - target| / |target|) / n",
    .refuses = "a target of 0",
    .accuracy = ACCURACY_REPRODUCIBLE,
    .highest = DBL_MAX,
    .statistics = {&relative_error_sum},
    .check_domain = check_mape_domain,
    .finish = finish_mean,
    .compute_reference = compute_reference_term_mean,
    .compute_all_pairs = compute_all_pairs_mape,
    CONTROLS(mape_controls),
};

static const struct control smape_controls[] = {
    {"two zeros, and opposite signs", VECTOR(0, -1), VECTOR(0, 3), .score = 1},
    {"every lane", ASCENDING, DESCENDING, .score = 0.9473684210526316},
    {"denominator overflows", VECTOR(0x3p1022), VECTOR(0x1p1022), .score = 1},
    {"mixed shapes", VECTOR(1, 2, 3), COLUMN(1, 2, 3), .refusal = ERROR_BAD_SHAPE},
};

const struct definition smape_definition = {
    .name = "smape",
    .formula = "sum(2 |prediction - target| / (|target| + |prediction|)) / n, with 0 / 0 = 0",
    .accuracy = ACCURACY_REPRODUCIBLE,
    .highest = 2,
    .statistics = {&symmetric_error_sum},
    .finish = finish_mean,
    .compute_reference = compute_reference_term_mean,
    CONTROLS(smape_controls),
};
