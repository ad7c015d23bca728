/* Sorting, ranks and quantiles, against comparison sorts and GMP's rational arithmetic. */
#include <criterion/criterion.h>
#include <float.h>
#include <gmp.h>
#include <math.h>

#include "daemon/numeric/quantile.h"
#include "daemon/numeric/radix_sort.h"
#include "daemon/numeric/ranks.h"
#include "tests/unit/metric_sample.h"

constexpr size_t ROWS_MAX = 3000;
static const size_t row_counts[] = {1, 2, 3, 24, 25, 100, 511, 512, 2048, ROWS_MAX};

enum distribution {
    UNIFORM,
    FEW_VALUES,      /* Including -0 and 0. */
    ANY_EXPONENT,    /* Including subnormals. */
    POWERS_OF_TWO,   /* As keys, these maximize the depth of the radix sort. */
    BELOW_ULP_OF_1,  /* Differences from FEW_VALUES are equal only after rounding. */
    NEAR_OVERFLOW,   /* Differences overflow. */
    OVERFLOW_MARGIN, /* Differences from DBL_MAX barely overflow. */
    DISTRIBUTION_COUNT
};

static double draw_value(uint64_t *seed, enum distribution distribution)
{
    double unit = (double)(sample_next_random(seed) >> 11) * 0x1p-53;
    uint64_t random = sample_next_random(seed);
    double magnitudes[DISTRIBUTION_COUNT] = {
        [UNIFORM] = unit,
        [FEW_VALUES] = (double)(random % 3),
        [ANY_EXPONENT] = ldexp(unit, (int)(random % 2098) - 1074),
        [POWERS_OF_TWO] = ldexp(1, (int)(random % 60) - 1074),
        [BELOW_ULP_OF_1] = unit * 0x1p-60,
        [NEAR_OVERFLOW] = DBL_MAX - (double)(random % 3) * 0x1p971,
        [OVERFLOW_MARGIN] = unit * 0x1p973,
    };

    return random >> 63 ? -magnitudes[distribution] : magnitudes[distribution];
}

static void draw_values(uint64_t *seed, enum distribution distribution, double *values,
                        size_t count)
{
    for (size_t i = 0; i < count; i++)
        values[i] = draw_value(seed, distribution);
}

static int compare_keyed_rows(const void *left, const void *right)
{
    const struct keyed_row *a = left, *b = right;

    if (a->key != b->key)
        return a->key < b->key ? -1 : 1;
    return (a->row > b->row) - (a->row < b->row);
}

Test(numeric_order, radix_sort_equals_a_stable_comparison_sort)
{
    static struct keyed_row rows[ROWS_MAX], expected[ROWS_MAX], scratch[ROWS_MAX];
    uint64_t seed = 1;

    for (int distribution = 0; distribution < DISTRIBUTION_COUNT; distribution++) {
        for (size_t i = 0; i < COUNT_OF(row_counts); i++) {
            size_t count = row_counts[i];
            for (size_t row = 0; row < count; row++)
                rows[row] = expected[row] =
                    (struct keyed_row){make_sort_key(draw_value(&seed, distribution)), row};
            qsort(expected, count, sizeof *expected, compare_keyed_rows);
            radix_sort_rows(rows, scratch, count);
            cr_expect_arr_eq(rows, expected, count * sizeof *rows, "distribution %d, %zu rows",
                             distribution, count);
        }
    }
}

Test(numeric_order, centered_rank_counts_smaller_minus_larger_values)
{
    constexpr size_t count = 300;
    double values[count], ranks[count];
    uint64_t seed = 2;

    for (int distribution = 0; distribution < DISTRIBUTION_COUNT; distribution++) {
        draw_values(&seed, distribution, values, count);
        cr_assert(compute_centered_ranks(values, count, ranks));
        for (size_t i = 0; i < count; i++) {
            int expected = 0;
            for (size_t j = 0; j < count; j++)
                expected += (values[j] < values[i]) - (values[j] > values[i]);
            cr_assert_eq(ranks[i], expected, "distribution %d, row %zu", distribution, i);
        }
    }
}

static void get_exact_value(mpq_t value, const struct quantile_input *input, enum row_order order,
                            size_t row)
{
    mpq_t prediction;

    mpq_set_d(value, input->target[row]);
    if (order == ORDER_BY_TARGET)
        return;
    mpq_init(prediction);
    mpq_set_d(prediction, input->prediction[row]);
    mpq_sub(value, prediction, value);
    mpq_abs(value, value);
    mpq_clear(prediction);
}

/* Whether `row` is correct by the definition in quantile.h, as the upper or the lower row. */
static bool is_quantile_row(const struct quantile_input *input, enum row_order order,
                            double fraction, size_t row, bool is_upper)
{
    mpq_t selected, value, weight, below, through, total, threshold;

    mpq_inits(selected, value, weight, below, through, total, threshold, nullptr);
    get_exact_value(selected, input, order, row);
    for (size_t i = 0; i < input->row_count; i++) {
        get_exact_value(value, input, order, i);
        mpq_set_d(weight, input->weights ? input->weights[i] : 1);
        int comparison = mpq_cmp(value, selected);
        mpq_add(total, total, weight);
        if (comparison < 0)
            mpq_add(below, below, weight);
        if (comparison <= 0)
            mpq_add(through, through, weight);
    }
    mpq_set_d(threshold, fraction);
    mpq_mul(threshold, threshold, total);
    bool is_correct = is_upper ? mpq_cmp(below, threshold) <= 0 &&
                                     (mpq_cmp(through, threshold) > 0 || mpq_equal(through, total))
                               : mpq_cmp(through, threshold) >= 0 &&
                                     (mpq_cmp(below, threshold) < 0 || mpq_sgn(below) == 0);
    mpq_clears(selected, value, weight, below, through, total, threshold, nullptr);
    return is_correct && (!input->weights || input->weights[row] > 0);
}

static bool is_selection_correct(const struct quantile_input *input, enum row_order order,
                                 double fraction)
{
    struct quantile_rows rows;

    return quantile_select_rows(input, order, fraction, &rows) &&
           is_quantile_row(input, order, fraction, rows.lower, false) &&
           is_quantile_row(input, order, fraction, rows.upper, true);
}

Test(numeric_order, quantile_rows_match_rational_arithmetic)
{
    static const double fractions[] = {0.5, 0.5, 0.5, 0, 1, 0.25, 0.9, 0x1p-1074};
    static double target[ROWS_MAX], prediction[ROWS_MAX], weights[ROWS_MAX];
    uint64_t seed = 3;

    for (int trial = 0; trial < 20 * DISTRIBUTION_COUNT * DISTRIBUTION_COUNT; trial++) {
        size_t count = row_counts[sample_next_random(&seed) % COUNT_OF(row_counts)];
        double fraction = fractions[sample_next_random(&seed) % COUNT_OF(fractions)];
        bool is_weighted = sample_next_random(&seed) % 2;
        enum row_order order =
            sample_next_random(&seed) % 4 ? ORDER_BY_ABSOLUTE_ERROR : ORDER_BY_TARGET;
        draw_values(&seed, trial % DISTRIBUTION_COUNT, target, count);
        draw_values(&seed, trial / DISTRIBUTION_COUNT % DISTRIBUTION_COUNT, prediction, count);
        draw_values(&seed, sample_next_random(&seed) % DISTRIBUTION_COUNT, weights, count);
        for (size_t row = 0; row < count; row++)
            weights[row] = fabs(weights[row]);
        weights[0] = weights[0] == 0 ? 1 : weights[0];
        struct quantile_input input = {target, prediction, is_weighted ? weights : nullptr, count};
        cr_expect(is_selection_correct(&input, order, fraction), "trial %d", trial);
    }
}

/* Moving the median across all rows puts it below, at each end of, and above the sampled range. */
Test(numeric_order, quantile_outside_the_sampled_range_is_found)
{
    constexpr size_t count = 2048;
    static double target[count], weights[count];
    struct quantile_input input = {target, target, weights, count};
    struct quantile_rows rows;

    for (size_t row = 0; row < count; row++)
        target[row] = (double)row;
    for (size_t row = 0; row + 1 < count; row++) {
        weights[row] = weights[row + 1] = 0.1;
        cr_assert(quantile_select_rows(&input, ORDER_BY_TARGET, 0.5, &rows));
        cr_assert(rows.lower == row && rows.upper == row + 1, "row %zu", row);
        weights[row] = 0;
    }
}
