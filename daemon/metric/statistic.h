/* statistic.h: the reductions over rows from which scores are computed.
 *
 * A statistic reduces the exact differences minuend - subtrahend. It is weighted if its contract
 * is. Its exact value is independent of row order, and merges across any partition of the rows. */
#ifndef DAEMON_METRIC_STATISTIC_H
#define DAEMON_METRIC_STATISTIC_H

#include <gmp.h>

#include "daemon/numeric/block.h"

/* Stores one value per row of `block`, as a function of that row's target and prediction alone.
 * It must store NaN for a row outside the metric's domain, and infinity or NaN on overflow. It may
 * store anything for a non-finite input. */
typedef void term_function(const struct block *block, double parameter, double *restrict terms);

enum minuend {
    MINUEND_TERMS,
    MINUEND_TARGET,
    MINUEND_PREDICTION,
    MINUEND_WEIGHTS,
};

enum subtrahend {
    SUBTRAHEND_ZERO,
    SUBTRAHEND_TARGET,
    /* One of the minuend's values, which avoids cancellation in a variance; 0 in exact sums. Only
     * a formula that is invariant under that shift may use it. */
    SUBTRAHEND_PIVOT,
};

/* The defaults describe the sum of the terms. */
struct statistic {
    const char *name; /* Unique, and at most 31 bytes. It identifies the statistic in a part. */
    enum reduction reduction;
    enum minuend minuend;
    enum subtrahend subtrahend;
    bool has_parameter; /* The terms depend on the metric's parameter. */

    /* For MINUEND_TERMS. The first must give the same bits on every CPU and kernel. The second is
     * an independent implementation for the scalar reference. */
    term_function *compute_terms, *compute_reference_terms;
};

/* With y the target, p the prediction and d = p - y. */
extern const struct statistic residual_sum, absolute_residual_sum, squared_residual_sum;
extern const struct statistic target_sum, squared_target_sum;         /* Of y - pivot. */
extern const struct statistic prediction_sum, squared_prediction_sum; /* Of p - pivot. */
extern const struct statistic weight_sum;

/* Any number of rows of one column, with finite values. */
struct rows {
    const unaligned_double *target;
    const unaligned_double *prediction; /* If nullptr, every row has `constant_prediction`. */
    const unaligned_double *weights;    /* nullptr unless the contract is weighted. */
    size_t count;
    double constant_prediction;
};

/* A pass outside the plan, with a pivot of 0. Stores the exact statistic in `total`, and the scalar
 * reference's in `*reference` unless that is nullptr. Fails if a term is non-finite. */
[[nodiscard]] bool statistic_reduce_rows(const struct statistic *statistic, double parameter,
                                         const struct rows *rows, mpq_t total,
                                         long double *reference);

/* Selects the statistic's operands in `block`. `terms` is used for MINUEND_TERMS. */
struct differences statistic_get_differences(const struct statistic *statistic,
                                             const struct block *block, const double *terms);

#endif
