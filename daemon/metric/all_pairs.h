/* all_pairs.h: the score of every prediction against every target, which is what broadcasting
 * (n, 1) against (n,) computes. It is exact, and does not enumerate the n^2 pairs. */
#ifndef DAEMON_METRIC_ALL_PAIRS_H
#define DAEMON_METRIC_ALL_PAIRS_H

#include "daemon/metric/contract.h"
#include "daemon/metric/input.h"

/* The limit at which row_count^2 still fits in 64 bits. */
constexpr size_t ALL_PAIRS_ROWS_MAX = UINT32_MAX;

/* metric_score must have accepted the values of `input`. Fails if the contract has no all-pairs
 * form, the pair is invalid with the adapters in input->adapt, the result is non-finite, or memory
 * allocation fails. */
[[nodiscard]] bool metric_compute_all_pairs(const struct contract *contract,
                                            const struct metric_input *input, msgpack_zone *zone,
                                            double *value);

struct pair_view;

/* Private to this layer. Stores NaN if the contract has no all-pairs form. Fails only if memory
 * allocation fails. */
[[nodiscard]] bool compute_all_pairs_score(const struct contract *contract,
                                           const struct pair_view *pair, double *score);

#endif
