/* term_kernel.h: the SIMD kernel for per-row terms that need a quotient, a logarithm or a power.
 *
 * A term's bits depend only on its own row: not on the instruction set, the architecture or the
 * row's index. No heap, no shared state. */
#ifndef DAEMON_NUMERIC_TERM_KERNEL_H
#define DAEMON_NUMERIC_TERM_KERNEL_H

#include "daemon/numeric/block.h"

/* The comments give each term and its domain, with y the target and p the prediction. */
enum term_kind {
    TERM_RELATIVE_ERROR,  /* |p - y| / |y|, for y != 0 */
    TERM_SYMMETRIC_ERROR, /* 2 |p - y| / (|y| + |p|), or 0 if both are 0 */
    TERM_LOG_ERROR,       /* ln(1 + y) - ln(1 + p), for y > -1 and p > -1 */
    /* Tweedie's unit deviance of power k. Unless k is 0, p > 0. From k = 1, y >= 0; from k = 2,
     * y > 0. */
    TERM_DEVIANCE,
};

/* The limit on the magnitude of a deviance's power. At the limit, y^power is already outside the
 * range of float64 for y = 2.1. */
constexpr double DEVIANCE_POWER_MAX = 1000;

/* A term differs from its true value by at most this fraction of the larger of its magnitude and
 * DBL_MIN. */
constexpr double TERM_ERROR_MAX = 1e-12;

/* Writes one term per row of `block` to `terms`, ignoring its weights. The term is NaN if the row
 * is outside the domain or not finite, and +Inf if the true value overflows. Only TERM_DEVIANCE
 * uses `power`, which must not be strictly between 0 and 1. */
typedef void term_kernel(enum term_kind kind, double power, const struct block *block,
                         double terms[]);

term_kernel compute_terms_avx512, compute_terms_avx2, compute_terms_baseline;

#endif
