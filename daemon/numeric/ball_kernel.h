/* ball_kernel.h: the fast SIMD kernel, which sums a block with a proven error bound. */
#ifndef DAEMON_NUMERIC_BALL_KERNEL_H
#define DAEMON_NUMERIC_BALL_KERNEL_H

#include "daemon/numeric/ball.h"
#include "daemon/numeric/block.h"

/* Stores a ball that contains the true value of the reduction, and returns the number of rows
 * reduced. A non-finite value, a negative weight or an overflow yields a non-finite ball. */
typedef size_t ball_kernel(enum reduction reduction, const struct differences *rows,
                           struct ball *ball);

ball_kernel sum_with_bounds_avx512, sum_with_bounds_avx2, sum_with_bounds_baseline;

#endif
