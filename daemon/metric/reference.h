/* reference.h: the result of the scalar reference, and the tolerance within which a score must
 * match it. */
#ifndef DAEMON_METRIC_REFERENCE_H
#define DAEMON_METRIC_REFERENCE_H

#include <stdint.h>

constexpr char REFERENCE_REVISION[] = "scalar-reference-v1";
constexpr char REFERENCE_TOLERANCE[] = "(n + 8) * 2^-52 * scale + 2^-1074 + term error";

/* The correctly rounded score is always within `tolerance` of `value`. Both are NaN if there are no
 * rows or an input value is non-finite. */
struct reference_result {
    double value, tolerance;
};

/* `value` was computed from sums of `term_count` terms. The tolerance is proportional to
 * `error_scale`, which is `value` itself unless the formula is subject to cancellation. */
struct reference_result reference_make_result(long double value, long double error_scale,
                                              uint64_t term_count);

[[nodiscard]] bool reference_matches_score(struct reference_result reference, double score);

#endif
