/* moments.h: the exact sum and sum of squares of each input, and sums over all pairs of a
 * prediction and a target. The rows are unweighted. */
#ifndef DAEMON_METRIC_MOMENTS_H
#define DAEMON_METRIC_MOMENTS_H

#include "daemon/metric/definition.h"

struct moments {
    struct number count, target_sum, target_squares, prediction_sum, prediction_squares;
};

/* The results are rationals in `pool`. Fails if a value is non-finite. */
[[nodiscard]] bool moments_compute(struct moments *moments, const struct rows *rows,
                                   struct rational_pool *pool);

/* The sum of (p[i] - y[j])^2 over all i and j. */
struct number moments_sum_all_pairs_squares(const struct moments *moments);

/* Which sums of a formula have n^2 terms when (n, 1) is broadcast against (n,). */
enum broadcast_scope {
    BROADCAST_ALL_SUMS,
    BROADCAST_RESIDUAL_SUMS, /* For a ratio of sums, whose denominator has only targets. */
};

/* Implements definition.compute_all_pairs for sums without a term function. */
[[nodiscard]] bool finish_all_pairs(const struct definition *definition, enum broadcast_scope scope,
                                    const struct rows *rows, double parameter, double *score);

#endif
