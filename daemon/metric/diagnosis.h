/* diagnosis.h: reports what broadcasting would compute for a pair, and whether the data would hide
 * that bug. */
#ifndef DAEMON_METRIC_DIAGNOSIS_H
#define DAEMON_METRIC_DIAGNOSIS_H

#include "daemon/metric/input.h"
#include "daemon/metric/result.h"

/* The largest n for which residuals and gradients are computed. */
constexpr size_t DIAGNOSIS_ROWS_MAX = 12;
constexpr size_t DIAGNOSIS_FINDINGS_MAX = 8;

struct diagnosis {
    bool is_broadcastable;
    struct shape broadcast_shape; /* Of prediction - target, if broadcastable. */
    bool is_refused;              /* By the default contract without adapters. */
    struct metric_refusal refusal;

    bool has_values; /* True if the inputs are finite vectors or columns of equal length. */
    uint64_t n;
    double paired, all_pairs;

    /* Set if n <= DIAGNOSIS_ROWS_MAX. residuals[i * n + j] is prediction[i] - target[j]. */
    const double *residuals, *paired_gradient, *all_pairs_gradient;

    size_t finding_count;
    struct finding {
        const char *code, *text;
    } findings[DIAGNOSIS_FINDINGS_MAX];
};

/* Runs in O(n) time. The values are computed with all adapters, regardless of input->adapt. A
 * refused pair is not a failure; an invalid request or an allocation failure is. */
[[nodiscard]] bool metric_diagnose(const struct metric_input *input, msgpack_zone *zone,
                                   struct diagnosis *diagnosis, struct error *error);

#endif
