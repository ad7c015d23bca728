/* term_sample.h: seeded rows for the term kernel. A seed yields the same rows on every CPU. */
#ifndef TESTS_UNIT_TERM_SAMPLE_H
#define TESTS_UNIT_TERM_SAMPLE_H

#include <stdint.h>

#include "daemon/numeric/term_kernel.h"

/* Every kind of term, and deviances with powers at and near each boundary. */
constexpr size_t TERM_CASE_COUNT = 21;
extern const struct term_case {
    enum term_kind kind;
    double power;
} term_cases[TERM_CASE_COUNT];

/* Draws finite values, which may be outside the domain: zeros, subnormals, values near DBL_MAX,
 * and predictions from one ulp to 600 decades away from the target. */
void sample_draw_term_row(uint64_t *seed, double power, double *target, double *prediction);

/* A digest of the bits of the active kernel's terms, for every case. */
uint64_t sample_digest_terms(void);

#endif
