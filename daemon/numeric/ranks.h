/* ranks.h: average ranks, in linear time. */
#ifndef DAEMON_NUMERIC_RANKS_H
#define DAEMON_NUMERIC_RANKS_H

#include "daemon/numeric/block.h"

/* Stores each finite value's centered rank: the number of smaller values minus the number of larger
 * ones. That integer is 2 r - (count + 1), where r is the rank from 1, averaged over ties.
 * Uses 32 bytes per value, and fails only if memory allocation fails. */
[[nodiscard]] bool compute_centered_ranks(const unaligned_double *values, size_t count,
                                          double *ranks);

#endif
