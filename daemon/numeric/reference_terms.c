/* reference_terms.c: the textbook formulas on libm, in float64. A row is recomputed in long double
 * if an intermediate value leaves float64's range, and by a power series if the formula would
 * cancel more than 17 bits. */
#include "daemon/numeric/reference_terms.h"

#include <float.h>
#include <math.h>

#include "daemon/numeric/specialize.h"

#if defined(__x86_64__) && !defined(__clang__)
/* glibc has vector variants within 4 ulp, but declares them only under -ffast-math. */
[[gnu::simd("notinbranch")]] double log(double x);
[[gnu::simd("notinbranch")]] double exp(double x);
#endif

/* The series is used for |x| < 1/8 and |x power| < 1/4, where this leaves an error below 1e-11. */
constexpr int SERIES_LENGTH = 12;

/* ln(x) for x > 0, and 0 for x = 0. It never passes libm a non-positive argument, which is slow. */
ALWAYS_INLINE double compute_log_or_zero(double x)
{
    return log(fabs(x) + (x == 0 ? 1.0 : 0.0));
}

ALWAYS_INLINE void compute_relative_errors(bool is_symmetric, const struct block *block,
                                           double *restrict terms)
{
    const unaligned_double *y = block->target, *p = block->prediction;

    for (size_t i = 0; i < block->row_count; i++)
        terms[i] = is_symmetric ? 2 * (fabs(p[i] - y[i]) / (fabs(y[i]) + fabs(p[i])))
                                : fabs(p[i] - y[i]) / fabs(y[i]);
    for (size_t i = 0; i < block->row_count; i++) {
        if ((terms[i] > 0 && terms[i] <= DBL_MAX) || (y[i] == 0 && !is_symmetric))
            continue;
        long double scale = is_symmetric ? (fabsl(y[i]) + fabsl(p[i])) / 2 : fabsl(y[i]);
        terms[i] =
            y[i] == p[i] ? 0 : (double)fminl(fabsl((long double)p[i] - y[i]) / scale, DBL_MAX);
    }
}

ALWAYS_INLINE void compute_log_errors(const struct block *block, double *restrict terms)
{
    const unaligned_double *y = block->target, *p = block->prediction;

    for (size_t i = 0; i < block->row_count; i++)
        terms[i] = log(fabs((1 + y[i]) / (1 + p[i])));
    for (size_t i = 0; i < block->row_count; i++) {
        if (fabs(terms[i]) < 0x1p-17) {
            double x = (y[i] - p[i]) / (1 + p[i]);
            terms[i] = x * (1 - x / 2);
        } else if (fabs(terms[i]) > 700) {
            terms[i] = log1p(y[i]) - log1p(p[i]);
        }
    }
}

/* The deviance of target 1 + x and prediction 1, by the binomial series. */
static double sum_deviance_series(double x, double power)
{
    static const double reciprocals[SERIES_LENGTH] = {
        1. / 3, 1. / 4,  1. / 5,  1. / 6,  1. / 7,  1. / 8,
        1. / 9, 1. / 10, 1. / 11, 1. / 12, 1. / 13, 1. / 14,
    };
    double term = x * x, sum = term;

    for (int n = 0; n < SERIES_LENGTH && fabs(term) > 0x1p-40 * sum; n++) {
        term *= -x * (power + n) * reciprocals[n];
        sum += term;
    }
    return sum;
}

/* If a monomial overflows long double, the deviance overflows float64 or is 0. */
static long double compute_deviance_in_long_double(long double y, long double p, double power,
                                                   double series_limit)
{
    long double a = 2.0L - power, b = 1.0L - power;

    if (y == p)
        return 0;
    if (fabsl(y - p) < series_limit * p)
        return sum_deviance_series((double)((y - p) / p), power) * powl(p, a);
    if (power == 1)
        return 2 * ((y > 0 ? y * logl(y / p) : 0) - y + p);
    if (power == 2)
        return 2 * (logl(p / y) + y / p - 1);
    return 2 * (powl(fmaxl(y, 0), a) / (a * b) - y * powl(p, b) / b + powl(p, a) / a);
}

/* Stores the deviance of target y / p and prediction 1 in `terms`, and p^(2 - power), which
 * converts it to that of y and p, in `scales`. */
ALWAYS_INLINE void compute_scaled_deviances(double power, const struct block *block,
                                            double *restrict terms, double *restrict scales)
{
    const unaligned_double *y = block->target, *p = block->prediction;
    double a = 2 - power, b = 1 - power;

    if (power == 1) {
        for (size_t i = 0; i < block->row_count; i++) {
            double ratio = y[i] / p[i];
            terms[i] = 2 * (ratio * compute_log_or_zero(ratio) - (ratio - 1));
            scales[i] = p[i];
        }
    } else if (power == 2) {
        for (size_t i = 0; i < block->row_count; i++) {
            double ratio = y[i] / p[i];
            terms[i] = 2 * (ratio - 1 - compute_log_or_zero(ratio));
            scales[i] = 1;
        }
    } else {
        for (size_t i = 0; i < block->row_count; i++) {
            terms[i] = exp(a * compute_log_or_zero(y[i] / p[i]));
            scales[i] = exp(a * compute_log_or_zero(p[i]));
        }
        /* In one loop, the compiler would merge the conditions and pass libm a 0. */
        for (size_t i = 0; i < block->row_count; i++)
            terms[i] = 2 / (a * b) * ((y[i] > 0 ? terms[i] : 0) - 1 - a * (y[i] / p[i] - 1));
    }
}

ALWAYS_INLINE void compute_deviances(double power, const struct block *block,
                                     double *restrict terms)
{
    double scales[BLOCK_ROWS_MAX], divisor = fabs((2 - power) * (1 - power));
    /* The formula subtracts values near 1 to obtain divisor * x^2 / 2, where x = y / p - 1. */
    double series_limit = 0x1p-8 / (divisor > 0 ? sqrt(divisor) : 1);

    compute_scaled_deviances(power, block, terms, scales);
    for (size_t i = 0; i < block->row_count; i++) {
        double y = block->target[i], p = block->prediction[i];
        bool is_accurate = (fabs(y - p) >= series_limit * p) & (p >= 0x1p-1000) &
                           (scales[i] >= DBL_MIN) & ((y <= 0) | (y * 0x1p1000 >= p));
        terms[i] = is_accurate ? terms[i] * scales[i] : NAN;
    }
    for (size_t i = 0; i < block->row_count; i++) {
        double y = block->target[i], p = block->prediction[i];
        if (isfinite(terms[i]) || p <= 0)
            continue;
        if (fabs(y - p) < series_limit * p && isnormal(scales[i]))
            terms[i] = sum_deviance_series((y - p) / p, power) * scales[i];
        else
            terms[i] =
                (double)fminl(compute_deviance_in_long_double(y, p, power, series_limit), DBL_MAX);
    }
}

ALWAYS_INLINE void compute_block(enum term_kind kind, double power, const struct block *block,
                                 double *restrict terms)
{
    if (kind == TERM_RELATIVE_ERROR)
        compute_relative_errors(false, block, terms);
    else if (kind == TERM_SYMMETRIC_ERROR)
        compute_relative_errors(true, block, terms);
    else if (kind == TERM_LOG_ERROR)
        compute_log_errors(block, terms);
    else if (power != 0)
        compute_deviances(power, block, terms);
    else
        for (size_t i = 0; i < block->row_count; i++)
            terms[i] = pow(block->target[i] - block->prediction[i], 2);
}

#ifdef __x86_64__
/* The same loops, which the compiler may vectorize with AVX2. */
[[gnu::target("avx2")]]
static void compute_block_avx2(enum term_kind kind, double power, const struct block *block,
                               double *restrict terms)
{
    compute_block(kind, power, block, terms);
}
#endif

void compute_reference_terms(enum term_kind kind, double power, const struct block *block,
                             double terms[])
{
#ifdef __x86_64__
    if (__builtin_cpu_supports("avx2")) {
        compute_block_avx2(kind, power, block, terms);
        return;
    }
#endif
    compute_block(kind, power, block, terms);
}
