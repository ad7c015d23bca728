/* exact_kernel.h: the SIMD kernel that reduces a block to a few doubles without rounding error. */
#ifndef DAEMON_NUMERIC_EXACT_KERNEL_H
#define DAEMON_NUMERIC_EXACT_KERNEL_H

#include <stdint.h>

#include "daemon/numeric/block.h"

constexpr int SUBTOTALS_MAX = 16;

/* A block's true sum is the sum of `values` plus the terms of `fallback_rows`. */
struct subtotals {
    size_t value_count, fallback_count;
    double values[SUBTOTALS_MAX];
    uint16_t fallback_rows[BLOCK_ROWS_MAX];
};

/* Returns the number of rows summed. The other rows are listed for the scalar fallback, including
 * each with a non-finite value or a negative weight. `reduction` must be a sum. */
typedef size_t exact_kernel(enum reduction reduction, const struct differences *rows,
                            struct subtotals *subtotals);

exact_kernel sum_exactly_avx512, sum_exactly_avx2, sum_exactly_baseline;

#endif
