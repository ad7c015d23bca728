/* quantile.h: selects the rows at a weighted quantile, in linear time for any input.
 *
 * Values and cumulative weights are compared without rounding. Rows of weight 0 are ignored. */
#ifndef DAEMON_NUMERIC_QUANTILE_H
#define DAEMON_NUMERIC_QUANTILE_H

#include "daemon/numeric/block.h"

/* The values are borrowed and finite, and row_count > 0. `weights` is nullptr if every weight is 1;
 * otherwise no weight is negative, and at least one is positive. */
struct quantile_input {
    const unaligned_double *target, *prediction, *weights;
    size_t row_count;
};

enum row_order {
    ORDER_BY_TARGET,         /* y */
    ORDER_BY_ABSOLUTE_ERROR, /* |p - y|, which need not be representable as a double */
};

/* In ascending order, `lower` is the first row whose cumulative weight reaches the fraction of the
 * total weight. `upper` is the first that exceeds it, or the last row if none does. */
struct quantile_rows {
    size_t lower, upper;
};

/* `fraction` is in [0, 1]. Uses up to 32 bytes per row, and typically under 2 for many rows.
 * Fails only if memory allocation fails. */
[[nodiscard]] bool quantile_select_rows(const struct quantile_input *input, enum row_order order,
                                        double fraction, struct quantile_rows *selected);

#endif
