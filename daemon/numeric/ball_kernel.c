/* ball_kernel.c: sums a block in double-double arithmetic, and bounds the error.
 *
 * Let u = 2^-53, let M be the sum of the terms' magnitudes, and assume first that nothing
 * underflows.
 *
 * 1. A difference is exact as high + low, with |low| <= u |high|. Each term t is computed from it
 *    as a b + c, with a correction |c| <= 4u |t|. The error is less than 32 u^2 |t|, because only
 *    products with a low part are rounded or omitted.
 * 2. a b is added to a lane's high part by 2Sum, whose error has two components: one from the old
 *    high part and one from a b. The first is computed exactly. The second is exact if b is 1, and
 *    is otherwise rounded at most twice. Together they are at most 4u times the lane's share of M.
 * 3. A lane sums at most 512 terms, and at most 8 lanes are combined by 2Sum. So the 2Sum errors
 *    and the corrections total less than 2100u M. They are summed in plain doubles, each through at
 *    most 540 roundings, with an error of at most 540u * 2100u M to first order. A weighted term
 *    has two corrections, whose 512 additional roundings contribute less than 2100 u^2 M.
 *
 * The total is below 1.1 * 2^20 u^2 M. The radius is 2^21 u^2 M = 2^-85 M, which covers the
 * higher-order terms and the rounding error of M itself.
 *
 * Underflow leaves additions exact, and adds an error below 2^-1071 to a term's final products.
 * In a square, w d is multiplied again, by d. Either its relative underflow error is below u^2, or
 * |w d| < 2^-965 and so |d| < 2^109. Thus a term's error is below 2^-960, and is 0 if d is 0.
 *
 * Overflow produces an infinity or a NaN, which every later step propagates. */
#include "daemon/numeric/ball_kernel.h"

#include <math.h>

#include "daemon/numeric/vector.h"

static_assert(BLOCK_ROWS_MAX / LANE_COUNT <= 512 && LANE_COUNT <= 8,
              "the error bound assumes these limits");

constexpr double RELATIVE_ERROR = 0x1p-85;
constexpr double UNDERFLOW_ERROR_PER_TERM = 0x1p-960;

/* The running state of one sum, in each lane. */
struct lanes {
    struct double_double sum;
    vector cross_terms;          /* Squares only: half the contribution of the low parts. */
    vector magnitudes;           /* REDUCE_SUM only, whose terms may be negative. */
    vector_bits difference_bits; /* Products only: the bitwise OR of all differences. */
    vector_bits negative_weight_mask;
    vector_bits maximum_bits; /* Magnitudes order like their bits, with NaN above infinity. */
};

ALWAYS_INLINE void add_double_double(struct lanes *lanes, struct double_double term)
{
    struct double_double sum = lanes->sum;
    vector next = sum.high + term.high, virtual_term = subtract_with_fma(next, sum.high);
    vector error = (sum.high - subtract_with_fma(next, virtual_term)) +
                   subtract_with_fma(term.high, virtual_term);

    lanes->sum = (struct double_double){next, sum.low + (error + term.low)};
}

/* Adds a (d.high + 2 d.low), which is the square of d if `a` is d.high. The term is non-negative,
 * so `next` is at least sum.high, and Fast2Sum computes the error in sum.high exactly. */
ALWAYS_INLINE void add_square(struct lanes *lanes, vector a, struct double_double d)
{
    struct double_double sum = lanes->sum;
    vector next = multiply_add(a, d.high, sum.high), virtual_term = next - sum.high;
    vector error = (sum.high - subtract_with_fma(next, virtual_term)) +
                   multiply_subtract(a, d.high, virtual_term);

    lanes->sum = (struct double_double){next, sum.low + error};
    lanes->cross_terms = multiply_add(a, d.low, lanes->cross_terms);
}

ALWAYS_INLINE void add_terms(struct loop loop, struct lanes *lanes, const struct differences *rows,
                             size_t row)
{
    struct double_double d = load_difference(loop, rows, row);

    if (loop.reduction == REDUCE_SUM_ABSOLUTES || loop.reduction == REDUCE_MAXIMUM)
        d = get_magnitude(d);
    if (loop.reduction == REDUCE_SUM_SQUARES || loop.is_weighted)
        lanes->difference_bits |= (vector_bits)d.high;

    vector w = loop.is_weighted ? load_vector(rows->weights + row) : (vector){};
    vector product = loop.is_weighted ? w * d.high : d.high;
    vector product_low = multiply_subtract(w, d.high, product);
    lanes->negative_weight_mask |= w < 0;

    if (loop.reduction == REDUCE_MAXIMUM) {
        vector_bits is_larger = (vector_bits)d.high > lanes->maximum_bits;
        lanes->maximum_bits =
            (is_larger & (vector_bits)d.high) | (~is_larger & lanes->maximum_bits);
    } else if (loop.reduction == REDUCE_SUM_SQUARES) {
        add_square(lanes, product, d);
        if (loop.is_weighted)
            lanes->cross_terms = multiply_add(product_low, d.high / 2, lanes->cross_terms);
    } else {
        struct double_double term = {product, loop.is_weighted ? multiply_add(w, d.low, product_low)
                                                               : d.low};
        add_double_double(lanes, term);
        if (loop.reduction == REDUCE_SUM)
            lanes->magnitudes += get_magnitude(term).high;
    }
}

/* Adds the last rows, from `first_row`. The padding makes every term of an unused lane 0. */
ALWAYS_INLINE void add_tail(struct loop loop, struct lanes *lanes, const struct differences *rows,
                            size_t first_row)
{
    double minuend[LANE_COUNT], subtrahend[LANE_COUNT], weights[LANE_COUNT];

    for (size_t lane = 0, row = first_row; lane < LANE_COUNT; lane++, row++) {
        bool is_used = row < rows->row_count;
        minuend[lane] = is_used ? rows->minuend[row] : rows->pivot;
        subtrahend[lane] =
            is_used && loop.subtrahend == SUBTRACT_ARRAY ? rows->subtrahend[row] : rows->pivot;
        weights[lane] = is_used && loop.is_weighted ? rows->weights[row] : 0;
    }
    add_terms(loop, lanes,
              &(struct differences){minuend, subtrahend, weights, .pivot = rows->pivot}, 0);
}

ALWAYS_INLINE struct ball find_maximum_lane(vector_bits bits)
{
    int largest = 0;

    for (int lane = 1; lane < LANE_COUNT; lane++)
        largest = bits[lane] > bits[largest] ? lane : largest;
    return (struct ball){.high = ((vector)bits)[largest]};
}

ALWAYS_INLINE struct ball sum_lanes(enum reduction reduction, struct lanes lanes, size_t row_count)
{
    double high = 0, low = 0, magnitude = 0;

    if (IS_ANY_LANE_SET(lanes.negative_weight_mask))
        return (struct ball){NAN, NAN, NAN};
    UNROLLED
    for (int lane = 0; lane < LANE_COUNT; lane++) {
        double term = lanes.sum.high[lane], next = high + term, virtual_term = next - high;
        double correction = lanes.sum.low[lane] + 2 * lanes.cross_terms[lane];
        low += (high - (next - virtual_term)) + (term - virtual_term) + correction;
        high = next;
        magnitude += lanes.magnitudes[lane];
    }
    double underflow_error = IS_ANY_LANE_SET((vector)lanes.difference_bits != 0)
                                 ? UNDERFLOW_ERROR_PER_TERM * (double)row_count
                                 : 0;
    return ball_make(
        high, low, RELATIVE_ERROR * (reduction == REDUCE_SUM ? magnitude : high) + underflow_error);
}

ALWAYS_INLINE size_t reduce_block(struct loop loop, struct differences rows, struct ball *ball)
{
    struct lanes lanes = {};
    size_t row = 0;

    for (; row + LANE_COUNT <= rows.row_count; row += LANE_COUNT) {
        prefetch_next_block(loop, &rows, row);
        add_terms(loop, &lanes, &rows, row);
    }
    if (row < rows.row_count) {
        add_tail(loop, &lanes, &rows, row);
        row += rows.row_count % LANE_COUNT;
    }
    *ball = loop.reduction == REDUCE_MAXIMUM ? find_maximum_lane(lanes.maximum_bits)
                                             : sum_lanes(loop.reduction, lanes, row);
    return row;
}

size_t WITH_ISA_SUFFIX(sum_with_bounds)(enum reduction reduction, const struct differences *rows,
                                        struct ball *ball)
{
    struct loop loop = select_loop(reduction, rows);

    RETURN_SPECIALIZED(reduce_block, loop, *rows, ball);
}
