/* evaluation.h: computes a plan's outcomes from its slots.
 *
 * A score is finished in ball arithmetic, whose error bound almost always proves it to be correctly
 * rounded, and otherwise from exact sums. */
#ifndef DAEMON_METRIC_EVALUATION_H
#define DAEMON_METRIC_EVALUATION_H

#include "daemon/metric/pair_view.h"
#include "daemon/metric/plan.h"

/* Scores `pair`, which has plan->column_count columns and at least one row, and verifies the
 * scores. A contract's refusal is stored in its outcome, and is not a failure. Fails if a value is
 * invalid (plan->has_invalid_values), if memory allocation fails, or with internal. */
[[nodiscard]] bool plan_evaluate(struct plan *plan, const struct pair_view *pair,
                                 struct error *error);

/* Clears the state of the previous evaluation. */
void plan_reset(struct plan *plan);

/* Finishes a mergeable contract's output from the exact sums of the current column. */
void finish_output_exactly(struct plan *plan, size_t contract_index, size_t column,
                           uint64_t row_count);

/* Finishes a contract's score from its outputs or, if it pools them, from the pooled values in
 * `source`. Returns false only if those are balls that do not determine the score. */
bool try_finish_score(struct plan *plan, size_t contract_index, struct totals_source source);

#endif
