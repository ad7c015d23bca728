/* scalar_sums.h: reductions by plain floating-point loops that share no arithmetic with the kernels
 * or the accumulator, and so can verify them. */
#ifndef DAEMON_NUMERIC_SCALAR_SUMS_H
#define DAEMON_NUMERIC_SCALAR_SUMS_H

#include "daemon/numeric/block.h"

/* Reduces `differences` into `*total`, which starts at 0. No term overflows or underflows. */
void scalar_sum_add_block(long double *total, enum reduction reduction,
                          const struct differences *differences);

#endif
