#include "daemon/numeric/scalar_sums.h"

#include <float.h>
#include <string.h>
#include <tgmath.h>

#include "daemon/numeric/specialize.h"

static_assert(LDBL_MAX_EXP >= 4 * DBL_MAX_EXP,
              "a product of three doubles must neither overflow nor underflow in long double");

/* Independent totals hide the latency of addition. */
constexpr size_t PARTIAL_TOTAL_COUNT = 16;

/* Defines `name`, which reduces row `i` into `total` in the arithmetic of `type`. */
#define DEFINE_ADD_ROW(name, type)                                                        \
    ALWAYS_INLINE type name(struct loop loop, const struct differences *rows, size_t i,   \
                            type total)                                                   \
    {                                                                                     \
        type d = (type)rows->minuend[i] -                                                 \
                 (loop.subtrahend == SUBTRACT_ARRAY ? rows->subtrahend[i] : rows->pivot); \
        type weight = loop.is_weighted ? rows->weights[i] : 1;                            \
                                                                                          \
        switch (loop.reduction) {                                                         \
        case REDUCE_SUM:                                                                  \
            return total + weight * d;                                                    \
        case REDUCE_SUM_ABSOLUTES:                                                        \
            return total + weight * fabs(d);                                              \
        case REDUCE_SUM_SQUARES:                                                          \
            return total + weight * d * d;                                                \
        case REDUCE_MAXIMUM:                                                              \
            return total > fabs(d) ? total : fabs(d);                                     \
        }                                                                                 \
        unreachable();                                                                    \
    }

DEFINE_ADD_ROW(add_row_in_double, double)
DEFINE_ADD_ROW(add_row_in_long_double, long double)

ALWAYS_INLINE double reduce_in_double(struct loop loop, const struct differences *rows)
{
    double partial_totals[PARTIAL_TOTAL_COUNT] = {}, total = 0;
    size_t i = 0;

    for (; i + PARTIAL_TOTAL_COUNT <= rows->row_count; i += PARTIAL_TOTAL_COUNT) {
        UNROLLED
        for (size_t j = 0; j < PARTIAL_TOTAL_COUNT; j++)
            partial_totals[j] = add_row_in_double(loop, rows, i + j, partial_totals[j]);
    }
    for (; i < rows->row_count; i++)
        total = add_row_in_double(loop, rows, i, total);
    for (size_t j = 0; j < PARTIAL_TOTAL_COUNT; j++)
        total = loop.reduction == REDUCE_MAXIMUM ? fmax(total, partial_totals[j])
                                                 : total + partial_totals[j];
    return total;
}

static long double reduce_in_long_double(struct loop loop, const struct differences *rows)
{
    long double total = 0;

    for (size_t i = 0; i < rows->row_count && isfinite(total); i++)
        total = add_row_in_long_double(loop, rows, i, total);
    return total;
}

/* Whether overflow or underflow may have affected `total`, the result of reduce_in_double. */
static bool needs_long_double(struct loop loop, const struct differences *rows, double total)
{
    const unaligned_double *minuend = rows->minuend;

    if (!isfinite(total))
        return true;
    if (fabs(total) >= 0x1p-800 || (loop.reduction != REDUCE_SUM_SQUARES && !loop.is_weighted))
        return false; /* Only products underflow. */
    if (rows->subtrahend)
        return memcmp(minuend, rows->subtrahend, rows->row_count * sizeof *minuend) != 0;
    return minuend[0] != rows->pivot ||
           memcmp(minuend, minuend + 1, (rows->row_count - 1) * sizeof *minuend) != 0;
}

#ifdef __x86_64__
/* The same operations in the same order, which the compiler may vectorize with AVX. */
[[gnu::target("avx")]]
static double reduce_in_double_avx(struct loop loop, const struct differences *rows)
{
    RETURN_SPECIALIZED(reduce_in_double, loop, rows);
}
#endif

static double dispatch_reduce_in_double(struct loop loop, const struct differences *rows)
{
#ifdef __x86_64__
    if (__builtin_cpu_supports("avx"))
        return reduce_in_double_avx(loop, rows);
#endif
    RETURN_SPECIALIZED(reduce_in_double, loop, rows);
}

void scalar_sum_add_block(long double *total, enum reduction reduction,
                          const struct differences *differences)
{
    struct loop loop = select_loop(reduction, differences);
    double estimate = dispatch_reduce_in_double(loop, differences);
    long double subtotal = needs_long_double(loop, differences, estimate)
                               ? reduce_in_long_double(loop, differences)
                               : estimate;

    *total = reduction == REDUCE_MAXIMUM ? fmax(*total, subtotal) : *total + subtotal;
}
