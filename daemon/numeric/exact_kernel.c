/* exact_kernel.c: sums a block in fixed point, using doubles as digits.
 *
 * Each factor of a term is split into two signed digits in radix 2^42, on a fixed-point grid that
 * is aligned to the largest such factor in the block. A digit is a double: an integer multiple of
 * its position's unit, of magnitude at most D = 1.001 * 2^41 units. A square has four digits, each
 * at most 2.1 D. So, in units:
 *
 * - A block's sum of digits is below 2^53, and is exact.
 * - A lane's sum of products is below 512 * 2.1 D^2 < 2^93. With an initial bias of 1.5 * 2^94 it
 *   stays in one binade, so each product adds a multiple of 2^42, and all lanes together hold fewer
 *   than 2^52 such multiples. The remainder of a product is again a digit, and is summed
 *   separately.
 *
 * Without fused multiply-add, a product is rounded before it is added, which increases its
 * remainder by at most 2^30. D covers that, and the low part of a difference.
 *
 * The two digits span 83 bits, so they represent any double within a factor of 2^30 of the largest
 * factor. If a row has bits below the grid, all rows of its vector use the scalar fallback. */
#include "daemon/numeric/exact_kernel.h"

#include <float.h>
#include <math.h>

#include "daemon/numeric/vector.h"

constexpr int DIGIT_BITS = 42;
constexpr double RADIX = INT64_C(1) << DIGIT_BITS;
constexpr int TOTALS_MAX = SUBTOTALS_MAX / 2;

/* A grid's top is in [2^-250, 2^250], so no product of three factors overflows or underflows. */
constexpr int EXPONENT_MAX = 250;

static_assert(BLOCK_ROWS_MAX <= 1024 && LANE_COUNT >= 2 && DIGIT_BITS <= 42,
              "the headroom analysis assumes these limits");

/* The loop that loads the weights as its factor. */
constexpr struct loop WEIGHT_LOOP = {REDUCE_SUM, SUBTRACT_NOTHING, false};

/* The value that a term squares or adds. */
ALWAYS_INLINE struct double_double load_factor(struct loop loop, const struct differences *rows,
                                               size_t row)
{
    struct double_double difference = load_difference(loop, rows, row);

    return loop.reduction == REDUCE_SUM_ABSOLUTES ? get_magnitude(difference) : difference;
}

/* The unit of the high digit in the first `row_count` rows, or NaN if a factor is too large or
 * non-finite. */
ALWAYS_INLINE double find_high_digit_unit(struct loop loop, const struct differences *rows,
                                          size_t row_count)
{
    typedef int32_t half_lanes [[gnu::vector_size(sizeof(vector))]];
    half_lanes largest = {}; /* The exponents are in the upper halves, and compare as integers. */
    int exponent = -EXPONENT_MAX;

    for (size_t row = 0; row < row_count; row += LANE_COUNT) {
        half_lanes next = (half_lanes)get_magnitude(load_factor(loop, rows, row)).high;
        for (int i = 0; i < 2 * LANE_COUNT; i++)
            largest[i] = next[i] > largest[i] ? next[i] : largest[i];
    }
    for (int lane = 0; lane < LANE_COUNT; lane++) {
        int bound = (int)(((vector_bits)largest)[lane] >> (DBL_MANT_DIG - 1)) + DBL_MIN_EXP - 1;
        exponent = bound > exponent ? bound : exponent;
    }
    return exponent > EXPONENT_MAX ? NAN : ldexp(1, exponent - (DIGIT_BITS - 1));
}

/* Adding this bias to a value rounds it to a multiple of `unit`. */
ALWAYS_INLINE vector make_rounding_bias(double unit)
{
    return unit * 0x1.8p52 - (vector){};
}

ALWAYS_INLINE vector round_to_unit(vector value, double unit)
{
    return (value + make_rounding_bias(unit)) - make_rounding_bias(unit);
}

/* Returns a factor's high and low digit. Sets the lanes of `*fallback_mask` in which the digits do
 * not represent it exactly. */
ALWAYS_INLINE struct double_double load_digits(struct loop loop, const struct differences *rows,
                                               size_t row, double unit, vector_bits *fallback_mask)
{
    struct double_double factor = load_factor(loop, rows, row);
    vector high = round_to_unit(factor.high, unit), remainder = factor.high - high, low = remainder;

    if (loop.subtrahend != SUBTRACT_NOTHING) {
        /* `remainder` is 0 or larger than factor.low, so Fast2Sum detects an inexact sum. */
        low = remainder + factor.low;
        *fallback_mask |= subtract_with_fma(low, remainder) != factor.low;
    }
    *fallback_mask |= round_to_unit(low, unit / RADIX) != low;
    return (struct double_double){high, low};
}

/* An empty sum of products that are multiples of `unit`. It is biased until remove_bias. */
ALWAYS_INLINE struct double_double make_biased_total(double unit)
{
    return (struct double_double){.high = make_rounding_bias(unit * RADIX)};
}

ALWAYS_INLINE struct double_double add_product(struct double_double total, vector a, vector b)
{
    vector next = multiply_add(a, b, total.high);

    return (struct double_double){next, total.low + multiply_subtract(a, b, next - total.high)};
}

ALWAYS_INLINE struct double_double remove_bias(struct double_double total, double unit)
{
    return (struct double_double){total.high - make_biased_total(unit).high, total.low};
}

ALWAYS_INLINE struct double_double multiply_digits(vector a, vector b, double unit)
{
    return remove_bias(add_product(make_biased_total(unit), a, b), unit);
}

/* totals[i] accumulates the products of the square's digit i / 2 and the weight's digit i % 2. */
ALWAYS_INLINE void add_weighted_square(struct double_double totals[], struct double_double d,
                                       double unit, struct double_double w)
{
    struct double_double high = multiply_digits(d.high, d.high, unit * unit);
    struct double_double middle = multiply_digits(d.high, 2 * d.low, unit * unit / RADIX);
    struct double_double low = multiply_digits(d.low, d.low, unit * unit / RADIX / RADIX);
    vector square[] = {high.high, high.low + middle.high, middle.low + low.high, low.low};

    UNROLLED
    for (int i = 0; i < TOTALS_MAX; i++)
        totals[i] = add_product(totals[i], square[i / 2], i % 2 ? w.low : w.high);
}

ALWAYS_INLINE void add_terms(struct loop loop, struct double_double totals[],
                             struct double_double d, double unit, struct double_double w)
{
    bool is_square = loop.reduction == REDUCE_SUM_SQUARES;

    if (is_square && loop.is_weighted) {
        add_weighted_square(totals, d, unit, w);
    } else if (is_square) {
        totals[0] = add_product(totals[0], d.high, d.high);
        totals[1] = add_product(totals[1], d.high, 2 * d.low);
        totals[2] = add_product(totals[2], d.low, d.low);
    } else if (loop.is_weighted) {
        UNROLLED
        for (int i = 0; i < 4; i++)
            totals[i] = add_product(totals[i], i / 2 ? d.low : d.high, i % 2 ? w.low : w.high);
    } else {
        totals[0] = (struct double_double){totals[0].high + d.high, totals[0].low + d.low};
    }
}

/* The number of totals that add_terms uses. */
ALWAYS_INLINE int count_totals(struct loop loop)
{
    if (loop.reduction == REDUCE_SUM_SQUARES)
        return loop.is_weighted ? TOTALS_MAX : 3;
    return loop.is_weighted ? 4 : 1;
}

/* The unit of the products that add_terms adds to totals[i], or 0 if it adds plain digits. */
ALWAYS_INLINE double get_total_unit(struct loop loop, int i, double unit, double weight_unit)
{
    static const double scales[] = {RADIX, 1, 1 / RADIX, 1 / RADIX / RADIX,
                                    1 / RADIX / RADIX / RADIX};

    if (loop.reduction == REDUCE_SUM_SQUARES)
        return loop.is_weighted ? unit * unit * weight_unit * scales[i / 2 + i % 2]
                                : unit * unit * scales[i + 1];
    return loop.is_weighted ? unit * weight_unit * scales[i / 2 + i % 2 + 1] : 0;
}

ALWAYS_INLINE double sum_lanes(vector lanes)
{
    double sum = 0;

    UNROLLED
    for (int lane = 0; lane < LANE_COUNT; lane++)
        sum += lanes[lane];
    return sum;
}

ALWAYS_INLINE void append_fallback_rows(struct subtotals *subtotals, size_t row, size_t end_row)
{
    for (; row < end_row; row++)
        subtotals->fallback_rows[subtotals->fallback_count++] = (uint16_t)row;
}

ALWAYS_INLINE size_t sum_block(struct loop loop, struct differences rows,
                               struct subtotals *subtotals)
{
    if (loop.reduction == REDUCE_MAXIMUM)
        unreachable();

    struct differences weights = {.minuend = rows.weights};
    int total_count = count_totals(loop);
    size_t tail_row = rows.row_count - rows.row_count % LANE_COUNT, summed_count = 0;
    double unit = find_high_digit_unit(loop, &rows, tail_row);
    double weight_unit =
        loop.is_weighted ? find_high_digit_unit(WEIGHT_LOOP, &weights, tail_row) : 0;
    struct double_double totals[TOTALS_MAX];

    subtotals->value_count = subtotals->fallback_count = 0;
    if (isnan(unit + weight_unit)) {
        append_fallback_rows(subtotals, 0, rows.row_count);
        return 0;
    }
    UNROLLED
    for (int i = 0; i < total_count; i++)
        totals[i] = make_biased_total(get_total_unit(loop, i, unit, weight_unit));

    for (size_t row = 0; row < tail_row; row += LANE_COUNT) {
        vector_bits fallback_mask = {};
        struct double_double d = load_digits(loop, &rows, row, unit, &fallback_mask), w = {};
        if (loop.is_weighted) {
            w = load_digits(WEIGHT_LOOP, &weights, row, weight_unit, &fallback_mask);
            fallback_mask |= load_vector(rows.weights + row) < 0;
        }
        prefetch_next_block(loop, &rows, row);
        if (__builtin_expect(IS_ANY_LANE_SET(fallback_mask) != 0, 0)) {
            append_fallback_rows(subtotals, row, row + LANE_COUNT);
        } else {
            add_terms(loop, totals, d, unit, w);
            summed_count += LANE_COUNT;
        }
    }
    append_fallback_rows(subtotals, tail_row, rows.row_count);

    UNROLLED
    for (int i = 0; i < total_count; i++) {
        struct double_double total =
            remove_bias(totals[i], get_total_unit(loop, i, unit, weight_unit));
        subtotals->values[subtotals->value_count++] = sum_lanes(total.high);
        subtotals->values[subtotals->value_count++] = sum_lanes(total.low);
    }
    return summed_count;
}

size_t WITH_ISA_SUFFIX(sum_exactly)(enum reduction reduction, const struct differences *rows,
                                    struct subtotals *subtotals)
{
    struct loop loop = select_loop(reduction, rows);

    RETURN_SPECIALIZED(sum_block, loop, *rows, subtotals);
}
