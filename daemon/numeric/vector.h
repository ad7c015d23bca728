/* vector.h: the widest SIMD vector of the instruction set being compiled for, and error-free
 * transformations on it. Only the two kernels include this. */
#ifndef DAEMON_NUMERIC_VECTOR_H
#define DAEMON_NUMERIC_VECTOR_H

#include <stdint.h>

#include "daemon/numeric/block.h"
#include "daemon/numeric/specialize.h"

#if defined(__AVX512F__)
#include <immintrin.h>
constexpr int LANE_COUNT = 8;
#define FUSED_MULTIPLY_ADD _mm512_fmadd_pd
#define IS_ANY_LANE_SET(mask) _mm512_test_epi64_mask((__m512i)(mask), (__m512i)(mask))
#elif defined(__FMA__)
#include <immintrin.h>
constexpr int LANE_COUNT = 4;
#define FUSED_MULTIPLY_ADD _mm256_fmadd_pd
#define IS_ANY_LANE_SET(mask) _mm256_movemask_pd((__m256d)(mask))
#else
constexpr int LANE_COUNT = 2;
#define IS_ANY_LANE_SET(mask) ((mask)[0] | (mask)[1])
#ifdef __aarch64__
#include <arm_neon.h>
#define FUSED_MULTIPLY_ADD(a, b, c) vfmaq_f64(c, a, b)
#endif
#endif

/* The name of a kernel's entry point. metric.mk defines this for the other instruction sets. */
#ifndef WITH_ISA_SUFFIX
#define WITH_ISA_SUFFIX(function) function##_baseline
#endif

typedef double vector [[gnu::vector_size(LANE_COUNT * sizeof(double))]];
typedef vector unaligned_vector [[gnu::aligned(1), gnu::may_alias]];
typedef int64_t vector_bits [[gnu::vector_size(sizeof(vector))]];

/* In each lane, the unevaluated sum high + low. */
struct double_double {
    vector high, low;
};

ALWAYS_INLINE vector load_vector(const unaligned_double *values)
{
    return *(const unaligned_vector *)values;
}

/* Overlaps loading the next block with summing this one. A prefetch cannot fault, so the address
 * may be past the end of the array. */
ALWAYS_INLINE void prefetch_next_block(struct loop loop, const struct differences *rows, size_t row)
{
    if (loop.subtrahend != SUBTRACT_ARRAY) /* The first pass over a block reads both inputs. */
        return;
    __builtin_prefetch(rows->minuend + row + BLOCK_ROWS_MAX, 0, 2);
    __builtin_prefetch(rows->subtrahend + row + BLOCK_ROWS_MAX, 0, 2);
    if (loop.is_weighted)
        __builtin_prefetch(rows->weights + row + BLOCK_ROWS_MAX, 0, 2);
}

#ifdef FUSED_MULTIPLY_ADD
ALWAYS_INLINE vector multiply_add(vector a, vector b, vector c)
{
    return FUSED_MULTIPLY_ADD(a, b, c);
}

/* a b - c, without rounding the product. */
ALWAYS_INLINE vector multiply_subtract(vector a, vector b, vector c)
{
    return multiply_add(a, b, -c);
}
#else
ALWAYS_INLINE vector multiply_add(vector a, vector b, vector c)
{
    return a * b + c;
}

/* Veltkamp's splitting into two 26-bit halves, whose products are exact. */
ALWAYS_INLINE struct double_double split_significand(vector a)
{
    vector scaled = a * (0x1p27 + 1), high = scaled - (scaled - a);

    return (struct double_double){high, a - high};
}

/* a b - c. Dekker's product recovers the rounding error of a b, which is added last. */
ALWAYS_INLINE vector multiply_subtract(vector a, vector b, vector c)
{
    struct double_double x = split_significand(a), y = split_significand(b);

    return (a * b - c) +
           (x.high * y.high - a * b + x.high * y.low + x.low * y.high + x.low * y.low);
}
#endif

/* a - b, on the FMA unit. The kernels mostly add, which on many CPUs leaves that unit idle. */
ALWAYS_INLINE vector subtract_with_fma(vector a, vector b)
{
    return multiply_add(b, (vector){} - 1, a);
}

/* 2Sum of a and -b. |low| is at most half an ulp of high. */
ALWAYS_INLINE struct double_double subtract_exactly(vector a, vector b)
{
    vector difference = a - b, virtual_b = a - difference;

    return (struct double_double){difference, subtract_with_fma(a, difference + virtual_b) +
                                                  subtract_with_fma(virtual_b, b)};
}

ALWAYS_INLINE struct double_double load_difference(struct loop loop, const struct differences *rows,
                                                   size_t row)
{
    vector minuend = load_vector(rows->minuend + row);

    if (loop.subtrahend == SUBTRACT_NOTHING)
        return (struct double_double){.high = minuend};
    return subtract_exactly(minuend, loop.subtrahend == SUBTRACT_ARRAY
                                         ? load_vector(rows->subtrahend + row)
                                         : rows->pivot - (vector){});
}

ALWAYS_INLINE struct double_double get_magnitude(struct double_double a)
{
    vector_bits sign = (vector_bits)a.high & INT64_MIN;

    return (struct double_double){(vector)((vector_bits)a.high ^ sign),
                                  (vector)((vector_bits)a.low ^ sign)};
}

#endif
