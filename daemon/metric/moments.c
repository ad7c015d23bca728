#include "daemon/metric/moments.h"

#include <stdlib.h>

#include "daemon/numeric/accumulator.h"
#include "daemon/numeric/radix_sort.h"

static bool reduce_to_number(const struct statistic *statistic, const struct rows *rows,
                             struct rational_pool *pool, struct number *number)
{
    mpq_ptr total = rational_pool_allocate(pool);

    *number = (struct number){.pool = pool, .exact = total};
    return statistic_reduce_rows(statistic, 0, rows, total, nullptr);
}

bool moments_compute(struct moments *moments, const struct rows *rows, struct rational_pool *pool)
{
    moments->count = number_make_count(pool, rows->count);
    return reduce_to_number(&target_sum, rows, pool, &moments->target_sum) &&
           reduce_to_number(&squared_target_sum, rows, pool, &moments->target_squares) &&
           reduce_to_number(&prediction_sum, rows, pool, &moments->prediction_sum) &&
           reduce_to_number(&squared_prediction_sum, rows, pool, &moments->prediction_squares);
}

/* The sum expands to n (sum p^2 + sum y^2) - 2 (sum p) (sum y). */
struct number moments_sum_all_pairs_squares(const struct moments *moments)
{
    struct number squares = number_add(moments->prediction_squares, moments->target_squares);
    struct number products = number_multiply(moments->prediction_sum, moments->target_sum);

    return number_subtract(number_multiply(moments->count, squares),
                           number_add(products, products));
}

/* The sum of |p[i] - y[j]| over all i and j. Each value is added once for every value of the other
 * input that sorts before it, and subtracted once for every one that sorts after it. */
static bool sum_all_pairs_absolutes(const struct rows *rows, struct rational_pool *pool,
                                    struct number *sum)
{
    size_t n = rows->count;
    double *y = copy_sorted_values(rows->target, n), *p = copy_sorted_values(rows->prediction, n);
    mpq_ptr total = rational_pool_allocate(pool);
    struct accumulator accumulator;
    bool ok = y && p;

    mpq_set_ui(total, 0, 1);
    accumulator_init(&accumulator, total);
    for (size_t i = 0, j = 0; ok && (i < n || j < n);) {
        bool is_prediction_next = j == n || (i < n && p[i] < y[j]);
        double coefficient = 2 * (double)(is_prediction_next ? j : i) - (double)n;
        accumulator_add_product(&accumulator, is_prediction_next ? p[i++] : y[j++], coefficient);
    }
    accumulator_flush(&accumulator);
    free(y);
    free(p);
    *sum = (struct number){.pool = pool, .exact = total};
    return ok;
}

/* `repeat_count` is the number of times that a term of only one input is added. */
static bool sum_all_pairs(const struct statistic *statistic, const struct rows *rows,
                          const struct moments *moments, struct number repeat_count,
                          struct number *sum)
{
    if (statistic == &absolute_residual_sum)
        return sum_all_pairs_absolutes(rows, repeat_count.pool, sum);
    if (statistic == &squared_residual_sum) {
        *sum = moments_sum_all_pairs_squares(moments);
        return true;
    }
    if (!reduce_to_number(statistic, rows, repeat_count.pool, sum))
        return false;
    *sum = number_multiply(*sum, statistic == &residual_sum ? moments->count : repeat_count);
    return true;
}

bool finish_all_pairs(const struct definition *definition, enum broadcast_scope scope,
                      const struct rows *rows, double parameter, double *score)
{
    struct rational_pool pool = {};
    struct number repeat_count =
        number_make_count(&pool, scope == BROADCAST_ALL_SUMS ? rows->count : 1);
    struct totals totals = {
        .count = number_multiply(number_make_count(&pool, rows->count), repeat_count),
        .parameter = number_make(&pool, parameter),
        .one = number_make(&pool, 1),
    };
    struct moments moments;
    bool ok = moments_compute(&moments, rows, &pool);

    for (size_t i = 0; ok && i < definition_count_statistics(definition); i++)
        ok =
            sum_all_pairs(definition->statistics[i], rows, &moments, repeat_count, &totals.sums[i]);
    if (ok)
        *score = number_round(definition->finish(&totals));
    rational_pool_free(&pool);
    return ok;
}
