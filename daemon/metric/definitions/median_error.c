/* median_error.c: median-ae. */
#include <stdlib.h>

#include "daemon/metric/definitions/common.h"
#include "daemon/metric/outcome.h"
#include "daemon/numeric/branchless.h"
#include "daemon/numeric/quantile.h"
#include "daemon/numeric/radix_sort.h"

/* The rounded absolute errors of the rows of positive weight, relative to a score. */
struct error_partition {
    long double weight_below, weight_above, total_weight;
    long double max_below, min_above;
    bool contains_score;
};

static struct error_partition partition_errors(const struct rows *rows, double score)
{
    struct error_partition partition = {.total_weight = rows->weights ? 0 : rows->count};
    double max_below = 0, min_above = INFINITY;
    long double min_overflow = INFINITY;
    size_t below_count = 0, above_count = 0;

    for (size_t row = 0; row < rows->count; row++) {
        double error = fabs(rows->prediction[row] - rows->target[row]);
        bool is_below = error < score, is_above = score < error;
        if (rows->weights) {
            if (rows->weights[row] == 0)
                continue;
            partition.weight_below += select_double(is_below, rows->weights[row], 0);
            partition.weight_above += select_double(is_above, rows->weights[row], 0);
            partition.total_weight += rows->weights[row];
        }
        below_count += is_below;
        above_count += is_above;
        partition.contains_score |= is_below == is_above;
        if (select_double(is_below, error, 0) > max_below)
            max_below = error;
        if (select_double(is_above, error, INFINITY) < min_above)
            min_above = error;
        if (isinf(error))
            min_overflow =
                fminl(min_overflow, fabsl((long double)rows->prediction[row] - rows->target[row]));
    }
    if (!rows->weights) {
        partition.weight_below = below_count;
        partition.weight_above = above_count;
    }
    partition.max_below = max_below;
    partition.min_above = isinf(min_above) ? min_overflow : min_above;
    return partition;
}

/* If at most half of the weight is on each side of `score`, the middle errors are `score` or its
 * neighbors, so no selection is needed. Row counts are exact, and weights have a margin. */
static struct reference_result compute_reference_median(const struct rows *rows, double score)
{
    struct error_partition errors = partition_errors(rows, score);
    long double half = errors.total_weight / 2;
    long double limit = rows->weights ? half + half * rows->count * DBL_EPSILON : half;

    if (errors.weight_below > limit || errors.weight_above > limit)
        return (struct reference_result){NAN, NAN};
    long double lower =
        errors.contains_score && errors.weight_below < limit ? score : errors.max_below;
    long double upper =
        errors.contains_score && errors.weight_above < limit ? score : errors.min_above;
    return reference_make_result((lower + upper) / 2, (lower + upper) / 2, 2);
}

static struct number get_absolute_error(struct rational_pool *pool, const struct rows *rows,
                                        size_t row)
{
    double target = rows->target[row], prediction = rows->prediction[row];

    return number_subtract(number_make(pool, fmax(target, prediction)),
                           number_make(pool, fmin(target, prediction)));
}

static bool score_median(const struct column *column, double *score,
                         struct reference_result *reference)
{
    const struct rows *rows = &column->rows;
    struct quantile_input input = {rows->target, rows->prediction, rows->weights, rows->count};
    struct rational_pool *pool = column->totals.one.pool;
    struct quantile_rows middle;

    if (!quantile_select_rows(&input, ORDER_BY_ABSOLUTE_ERROR, 0.5, &middle))
        return false;
    struct number sum = number_add(get_absolute_error(pool, rows, middle.lower),
                                   get_absolute_error(pool, rows, middle.upper));
    *score = number_round(number_multiply(sum, number_make(pool, 0.5)));
    *reference = compute_reference_median(rows, *score);
    return true;
}

/* The number of pairs of two sorted arrays whose rounded absolute error is at most `limit`. */
static uint64_t count_pairs_within(const double *targets, const double *predictions, size_t count,
                                   double limit)
{
    uint64_t pair_count = 0;

    for (size_t row = 0, first = 0, end = 0; row < count; row++) {
        while (first < count && predictions[row] - targets[first] > limit)
            first++;
        while (end < count && targets[end] - predictions[row] <= limit)
            end++;
        pair_count += end - first;
    }
    return pair_count;
}

/* The error at `index` in ascending order, by binary search over the non-negative doubles. */
static double select_pair_error(const double *targets, const double *predictions, size_t count,
                                uint64_t index)
{
    union {
        double value;
        uint64_t bits;
    } low = {0}, high = {INFINITY}, middle;

    while (low.bits < high.bits) {
        middle.bits = low.bits + (high.bits - low.bits) / 2;
        if (count_pairs_within(targets, predictions, count, middle.value) > index)
            high.bits = middle.bits;
        else
            low.bits = middle.bits + 1;
    }
    return low.value;
}

/* As in NumPy, each pair's error is rounded before the two middle ones are averaged. */
static bool compute_all_pairs_median(const struct rows *rows, double, double *score)
{
    size_t count = rows->count;
    uint64_t pair_count = (uint64_t)count * count;
    double *targets = copy_sorted_values(rows->target, count);
    double *predictions = copy_sorted_values(rows->prediction, count);
    bool is_allocated = targets && predictions;

    if (is_allocated) {
        double middle[] = {select_pair_error(targets, predictions, count, (pair_count - 1) / 2),
                           select_pair_error(targets, predictions, count, pair_count / 2)};
        *score = compute_exact_mean(middle, COUNT_OF(middle));
    }
    free(targets);
    free(predictions);
    return is_allocated;
}

static const struct control median_ae_controls[] = {
    {"odd row count", VECTOR(0, 0, 0), VECTOR(7, -1, 2), .score = 2},
    {"even row count", VECTOR(0, 0, 0, 0), VECTOR(7, -1, -4, 2), .score = 3},
    {"errors that differ below an ulp", VECTOR(0x1p-80, -0x1p-80, 0, 0),
     VECTOR(1, 1, 0x1.0000000000001p0, 2), .score = 0x1.0000000000001p0},
    {"overflowing error", VECTOR(0, -0x1p1023), VECTOR(0, 0x1p1023), .score = 0x1p1023},
    {"tiny weights", VECTOR(0, 0, 0), VECTOR(1, 2, 3), VECTOR(1e-17, 1e-17, 1e-17), .score = 2},
    {"half of the weight", VECTOR(0, 0, 0, 0), VECTOR(1, 2, 5, 9), VECTOR(2, 0, 1, 1), .score = 3},
    {"just over half of the weight", VECTOR(0, 0, 0), VECTOR(1, 2, 9), VECTOR(1, 0x1p-1074, 1),
     .score = 2},
    {"mixed shapes", VECTOR(1, 2, 3), COLUMN(1, 2, 3), .refusal = ERROR_BAD_SHAPE},
};

const struct definition median_ae_definition = {
    .name = "median-ae",
    .alias = "median_absolute_error",
    .formula = "median(|prediction - target|)",
    .highest = DBL_MAX,
    .score_column = score_median,
    .compute_all_pairs = compute_all_pairs_median,
    CONTROLS(median_ae_controls),
};
