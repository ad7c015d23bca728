/* spearman.c: Spearman's rank correlation.
 *
 * Centered ranks have a mean of 0. With Y, P and D the sums of squares of the target's ranks, the
 * prediction's ranks and their differences, the score is (Y + P - D) / (2 sqrt(Y P)). */
#include <stdlib.h>

#include "daemon/metric/definitions/common.h"
#include "daemon/numeric/ranks.h"

enum {
    TARGET_SQUARES,
    PREDICTION_SQUARES,
    DIFFERENCE_SQUARES,
    RANK_SUM_COUNT
};

/* The rows that have one rank. */
struct tie {
    double value, rank;
    size_t row_count;
};

/* Checks the ranks against their definition without sorting, by storing each tie at the index that
 * its rank implies. `ties` must have a capacity of `count`. */
static bool are_ranks_correct(const unaligned_double *values, const unaligned_double *ranks,
                              size_t count, struct tie *ties)
{
    double previous_value = -INFINITY;
    size_t smaller_count = 0;

    memset(ties, 0, count * sizeof *ties);
    for (size_t row = 0; row < count; row++) {
        if (!(fabs(ranks[row]) < (double)count))
            return false;
        struct tie *tie = &ties[(size_t)(ranks[row] + (double)count) / 2];
        if (tie->row_count > 0 && (tie->value != values[row] || tie->rank != ranks[row]))
            return false;
        *tie = (struct tie){values[row], ranks[row], tie->row_count + 1};
    }
    for (const struct tie *tie = ties; tie < ties + count; tie++) {
        if (tie->row_count == 0)
            continue;
        size_t larger_count = count - smaller_count - tie->row_count;
        if (tie->value <= previous_value ||
            tie->rank != (double)smaller_count - (double)larger_count)
            return false;
        previous_value = tie->value;
        smaller_count += tie->row_count;
    }
    return true;
}

/* Pearson's formula on the ranks, if they are correct. Fails only if memory allocation fails. */
static bool compute_reference_spearman(const struct rows *rows, const struct rows *ranks,
                                       struct reference_result *reference)
{
    struct tie *ties = reallocarray(nullptr, rows->count, sizeof *ties);
    long double products = 0, target_squares = 0, prediction_squares = 0;

    if (!ties)
        return false;
    bool is_correct = are_ranks_correct(rows->target, ranks->target, rows->count, ties) &&
                      are_ranks_correct(rows->prediction, ranks->prediction, rows->count, ties);
    free(ties);
    for (size_t row = 0; row < rows->count; row++) {
        long double target = ranks->target[row], prediction = ranks->prediction[row];
        products += target * prediction;
        target_squares += target * target;
        prediction_squares += prediction * prediction;
    }
    *reference = reference_make_result(
        is_correct ? products / sqrtl(target_squares * prediction_squares) : NAN, 1, rows->count);
    return true;
}

static bool correlate_ranks(const struct rows *ranks, struct rational_pool *pool, double *score)
{
    static const struct statistic *const statistics[RANK_SUM_COUNT] = {
        [TARGET_SQUARES] = &squared_target_sum,
        [PREDICTION_SQUARES] = &squared_prediction_sum,
        [DIFFERENCE_SQUARES] = &squared_residual_sum,
    };
    struct number sums[RANK_SUM_COUNT];
    bool is_summed = true;

    for (int i = 0; i < RANK_SUM_COUNT; i++) {
        mpq_ptr total = rational_pool_allocate(pool);
        is_summed &= statistic_reduce_rows(statistics[i], 0, ranks, total, nullptr);
        sums[i] = (struct number){.pool = pool, .exact = total};
    }
    struct number twice_products = number_subtract(
        number_add(sums[TARGET_SQUARES], sums[PREDICTION_SQUARES]), sums[DIFFERENCE_SQUARES]);
    *score = number_round(
        number_divide_by_sqrt(number_multiply(twice_products, number_make(pool, 0.5)),
                              number_multiply(sums[TARGET_SQUARES], sums[PREDICTION_SQUARES])));
    return is_summed;
}

static bool score_spearman(const struct column *column, double *score,
                           struct reference_result *reference)
{
    const struct rows *rows = &column->rows;
    double *storage = reallocarray(nullptr, rows->count, 2 * sizeof *storage);

    if (!storage)
        return false;
    struct rows ranks = {storage, storage + rows->count, .count = rows->count};
    bool is_scored = compute_centered_ranks(rows->target, rows->count, storage) &&
                     compute_centered_ranks(rows->prediction, rows->count, storage + rows->count) &&
                     correlate_ranks(&ranks, column->totals.one.pool, score) &&
                     compute_reference_spearman(rows, &ranks, reference);
    free(storage);
    return is_scored;
}

/* Over all pairs, every correlation is 0 or undefined. */
static bool compute_all_pairs_spearman(const struct rows *rows, double parameter, double *score)
{
    return pearson_definition.compute_all_pairs(rows, parameter, score);
}

static const struct control spearman_controls[] = {
    {"monotonic", VECTOR(1, 2, 3), VECTOR(-1e300, 0, 1e-300), .score = 1},
    {"every lane", ASCENDING, DESCENDING, .score = -1},
    {"ties", VECTOR(1, 2, 2, 3), VECTOR(-0.0, 0, 5, 1), .score = 0.5},
    {"constant prediction", VECTOR(1, 2), VECTOR(3, 3), .refusal = ERROR_UNDEFINED_SCORE},
};

const struct definition spearman_definition = {
    .name = "spearman",
    .formula = "pearson(ranks(target), ranks(prediction)), with ranks averaged over ties",
    .refuses = "a constant target or prediction",
    .better = BETTER_HIGHER,
    .lowest = -1,
    .highest = 1,
    .is_unweighted_only = true,
    .undefined_reason = "the target or the prediction is constant",
    .score_column = score_spearman,
    .compute_all_pairs = compute_all_pairs_spearman,
    CONTROLS(spearman_controls),
};
