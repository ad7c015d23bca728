/* verification.h: cross-checks the kernels' results with the scalar reference. */
#ifndef DAEMON_METRIC_VERIFICATION_H
#define DAEMON_METRIC_VERIFICATION_H

#include "daemon/metric/pair_view.h"
#include "daemon/metric/plan.h"

/* Stores each mergeable contract's reference for `column`, from that column's estimates. */
void compute_output_references(struct plan *plan, size_t column, uint64_t row_count);

/* Stores each outcome's reference. Fails with internal if a finite score or output is outside its
 * reference's tolerance. */
[[nodiscard]] bool verify_outcomes(struct plan *plan, uint64_t row_count, struct error *error);

/* Fails with internal unless the pair has one residual per element of each input. Broadcasting
 * would violate this invariant. */
[[nodiscard]] bool verify_residual_count(const struct pair_view *pair, struct error *error);

#endif
