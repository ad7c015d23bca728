/* summation.h: the passes over a pair that compute a plan's slots.
 *
 * Each block is read once, and fed to every slot while it is in the L1 cache. A pass fails and sets
 * plan->has_invalid_values for a non-finite value or a negative weight. It fails with internal
 * unless the kernel counted one term per row, an invariant that broadcasting would violate. */
#ifndef DAEMON_METRIC_SUMMATION_H
#define DAEMON_METRIC_SUMMATION_H

#include "daemon/metric/pair_view.h"
#include "daemon/metric/plan.h"

/* Computes the balls and scalar references of the tile that starts at `first_column`. */
[[nodiscard]] bool estimate_tile(struct plan *plan, const struct pair_view *pair,
                                 size_t first_column, struct error *error);

/* Computes exact_sum.column for the slots that need it, and clears needs_exact_sum. If
 * `needs_references`, also computes their scalar references. A sum with a non-finite term has an
 * added_count below the row count. */
[[nodiscard]] bool sum_column_exactly(struct plan *plan, const struct pair_view *pair,
                                      size_t column, bool needs_references, struct error *error);

/* After sum_column_exactly: if the contract has non-finite terms in `column`, refuses its outcome
 * with their location and returns true. */
bool refuse_invalid_terms(struct plan *plan, const struct pair_view *pair, size_t contract_index,
                          size_t column);

/* Adds the estimates of `column` to plan->pooled_estimates. Column 0 resets them. */
void pool_estimates(struct plan *plan, size_t column);

/* The same for exact_sum.column and exact_sum.pooled. */
void pool_exact_sums(struct plan *plan, size_t column);

#endif
