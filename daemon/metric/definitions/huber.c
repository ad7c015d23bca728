/* huber.c: the Huber loss. A row is an outlier if |prediction - target| > delta.
 *
 * A sum over the inliers or the outliers replaces the other rows' predictions with their targets,
 * which makes their residuals 0 and leaves every other residual exact. */
#include <stdlib.h>

#include "daemon/metric/definitions/common.h"
#include "daemon/numeric/radix_sort.h"

enum {
    INLIER_SQUARES,
    OUTLIER_ABSOLUTES,
    OUTLIERS
};

/* An exact test without branches. Rounding is monotonic, so no comparison is a false positive. If
 * larger - smaller rounds to delta, then one of the other two operations is exact, as in Fast2Sum.
 */
static inline bool is_outlier(double target, double prediction, double delta)
{
    double larger = target > prediction ? target : prediction;
    double smaller = target < prediction ? target : prediction;

    return (larger - smaller > delta) | (larger - delta > smaller) | (smaller + delta < larger);
}

/* It may misclassify a residual that rounds to delta, where both branches of the loss agree. */
static inline bool is_reference_outlier(double target, double prediction, double delta)
{
    return fabs(prediction - target) > delta;
}

/* Defines the term function `name`, whose term is `if_outlier` or `if_inlier`. */
#define DEFINE_TERMS(name, test, if_outlier, if_inlier)                               \
    static void name(const struct block *block, double delta, double *restrict terms) \
    {                                                                                 \
        for (size_t row = 0; row < block->row_count; row++) {                         \
            double y = block->target[row], p = block->prediction[row];                \
            terms[row] = test(y, p, delta) ? (if_outlier) : (if_inlier);              \
        }                                                                             \
    }

DEFINE_TERMS(select_inliers, is_outlier, y, p)
DEFINE_TERMS(select_outliers, is_outlier, p, y)
DEFINE_TERMS(mark_outliers, is_outlier, 1.0, 0.0)
DEFINE_TERMS(select_reference_inliers, is_reference_outlier, y, p)
DEFINE_TERMS(select_reference_outliers, is_reference_outlier, p, y)
DEFINE_TERMS(mark_reference_outliers, is_reference_outlier, 1.0, 0.0)

static const struct statistic inlier_square_sum = {
    .name = "huber-inlier-squares",
    .reduction = REDUCE_SUM_SQUARES,
    .subtrahend = SUBTRAHEND_TARGET,
    .has_parameter = true,
    .compute_terms = select_inliers,
    .compute_reference_terms = select_reference_inliers,
};

static const struct statistic outlier_absolute_sum = {
    .name = "huber-outlier-absolutes",
    .reduction = REDUCE_SUM_ABSOLUTES,
    .subtrahend = SUBTRAHEND_TARGET,
    .has_parameter = true,
    .compute_terms = select_outliers,
    .compute_reference_terms = select_reference_outliers,
};

static const struct statistic outlier_count = {
    .name = "huber-outliers",
    .has_parameter = true,
    .compute_terms = mark_outliers,
    .compute_reference_terms = mark_reference_outliers,
};

static bool is_valid_delta(double delta)
{
    return delta > 0;
}

static struct number finish_huber(const struct totals *totals)
{
    const struct number *sums = totals->sums;
    struct number delta = totals->parameter;
    struct number twice_outlier_loss = number_multiply(
        delta, number_subtract(number_add(sums[OUTLIER_ABSOLUTES], sums[OUTLIER_ABSOLUTES]),
                               number_multiply(delta, sums[OUTLIERS])));

    return number_divide(number_add(sums[INLIER_SQUARES], twice_outlier_loss),
                         number_add(totals->count, totals->count));
}

/* The subtraction cancels at most half of the outliers' sum. */
static struct reference_result compute_reference_huber(const struct reference_totals *totals)
{
    const long double *sums = totals->sums, delta = totals->parameter;
    long double mean = (sums[INLIER_SQUARES] / 2 +
                        delta * (sums[OUTLIER_ABSOLUTES] - delta / 2 * sums[OUTLIERS])) /
                       totals->count;

    return reference_make_result(mean, 4 * mean, totals->term_count);
}

/* Adds the sum of (a[i] - delta - b[j])^2 over the pairs in which that difference is positive. Both
 * arrays are sorted, so for each i those pairs are a growing prefix of `b`. */
static void add_squared_excesses(mpq_t total, const double *a, const double *b, size_t count,
                                 double delta)
{
    mpq_t sum, squares, value, term;
    size_t prefix_count = 0;

    mpq_inits(sum, squares, value, term, nullptr);
    for (size_t i = 0; i < count; i++) {
        for (; prefix_count < count && b[prefix_count] < a[i] &&
               is_outlier(b[prefix_count], a[i], delta);
             prefix_count++) {
            mpq_set_d(value, b[prefix_count]);
            mpq_set_d(term, delta);
            mpq_add(value, value, term);
            mpq_add(sum, sum, value);
            mpq_mul(value, value, value);
            mpq_add(squares, squares, value);
        }
        mpq_set_d(value, a[i]);
        mpq_set_ui(term, prefix_count, 1);
        mpq_mul(term, term, value);
        mpq_sub(term, term, sum);
        mpq_sub(term, term, sum);
        mpq_mul(term, term, value);
        mpq_add(term, term, squares);
        mpq_add(total, total, term);
    }
    mpq_clears(sum, squares, value, term, nullptr);
}

/* A pair's loss is (d^2 - max(|d| - delta, 0)^2) / 2. */
static bool compute_all_pairs_huber(const struct rows *rows, double delta, double *score)
{
    double *y = copy_sorted_values(rows->target, rows->count);
    double *p = copy_sorted_values(rows->prediction, rows->count);
    struct rational_pool pool = {};
    struct moments moments;
    bool ok = y && p && moments_compute(&moments, rows, &pool);

    if (ok) {
        mpq_ptr excesses = rational_pool_allocate(&pool);
        mpq_set_ui(excesses, 0, 1);
        add_squared_excesses(excesses, p, y, rows->count, delta);
        add_squared_excesses(excesses, y, p, rows->count, delta);
        struct number twice_loss =
            number_subtract(moments_sum_all_pairs_squares(&moments),
                            (struct number){.pool = &pool, .exact = excesses});
        *score = number_round(number_divide(
            twice_loss, number_multiply(moments.count, number_add(moments.count, moments.count))));
    }
    rational_pool_free(&pool);
    free(p);
    free(y);
    return ok;
}

static const struct control huber_controls[] = {
    {"inlier and outlier", VECTOR(0, 0), VECTOR(1, -5), .parameter = 2, .score = 4.25},
    {"every lane", ASCENDING, DESCENDING, .parameter = 4, .score = 580.0 / 19},
    {"overflowing square", VECTOR(0), VECTOR(0x1p600), .parameter = 1, .score = 0x1p600},
    /* The loss is the rounding tie 0.5 + 2^-54. As an inlier's, it would be above that. */
    {"outlier that rounds to delta", VECTOR(-0x1p-54), VECTOR(1), .parameter = 1, .score = 0.5},
    {"mixed shapes", VECTOR(1, 2), COLUMN(1, 2), .parameter = 1, .refusal = ERROR_BAD_SHAPE},
};

const struct definition huber_definition = {
    .name = "huber",
    .formula = "sum(d^2 / 2 if |d| <= delta, else delta * (|d| - delta / 2)) / n, with "
               "d = prediction - target",
    .highest = DBL_MAX,
    .parameter = {"delta", "greater than 0", .is_valid = is_valid_delta},
    .statistics = {&inlier_square_sum, &outlier_absolute_sum, &outlier_count},
    .finish = finish_huber,
    .compute_reference = compute_reference_huber,
    .compute_all_pairs = compute_all_pairs_huber,
    CONTROLS(huber_controls),
};
