/* elementary.h: elementary functions of a vector, with the same bits on every instruction set.
 *
 * libm's results depend on the CPU. SLEEF's "cinz" variants do not, since they use no fused
 * multiply-add; for the same reason, their callers must not use vector.h's multiply_add. */
#ifndef DAEMON_NUMERIC_ELEMENTARY_H
#define DAEMON_NUMERIC_ELEMENTARY_H

#include <sleef.h>

#include "daemon/numeric/vector.h"

#if defined(__AVX512F__)
#define SLEEF_FUNCTION(name, accuracy) Sleef_cinz_##name##d8_##accuracy##avx512fnofma
#define SQUARE_ROOT _mm512_sqrt_pd
#elif defined(__FMA__)
#define SLEEF_FUNCTION(name, accuracy) Sleef_cinz_##name##d4_##accuracy##avx
#define SQUARE_ROOT _mm256_sqrt_pd
#elif defined(__aarch64__)
#define SLEEF_FUNCTION(name, accuracy) Sleef_cinz_##name##d2_##accuracy##advsimdnofma
#define SQUARE_ROOT vsqrtq_f64
#else
#define SLEEF_FUNCTION(name, accuracy) Sleef_cinz_##name##d2_##accuracy##sse2
#define SQUARE_ROOT _mm_sqrt_pd
#endif

/* Correctly rounded. */
ALWAYS_INLINE vector compute_sqrt(vector x)
{
    return SQUARE_ROOT(x);
}

/* Within 1 ulp. */
ALWAYS_INLINE vector compute_exp(vector x)
{
    return SLEEF_FUNCTION(exp, u10)(x);
}

/* Within 1 ulp. */
ALWAYS_INLINE vector compute_log(vector x)
{
    return SLEEF_FUNCTION(log, u10)(x);
}

/* ln(1 + x) for finite x >= 0, within 5 ulp. The second addend corrects the rounding of 1 + x.
 * SLEEF's own log1p is slower, and overflows above 1e307. */
ALWAYS_INLINE vector compute_log1p(vector x)
{
    vector sum = 1 + x;

    return SLEEF_FUNCTION(log, u35)(sum) + (x - (sum - 1)) / sum;
}

#endif
