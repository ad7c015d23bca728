/* accumulator.c: the exact kernel's subtotals and the terms of its fallback rows are added as
 * integers. Each product is added, without carry, to a 128-bit bin selected by its exponent. The
 * bins are flushed into the total before they can overflow. */
#include "daemon/numeric/accumulator.h"

#include <math.h>
#include <string.h>

#include "daemon/numeric/kernel.h"

constexpr int STORED_MANTISSA_BITS = DBL_MANT_DIG - 1;
constexpr int FIRST_BIN_EXPONENT = -3 * FRACTIONAL_BITS_MAX;
constexpr int PRODUCT_BITS = 2 * DBL_MANT_DIG + BIN_BITS - 1;
constexpr size_t PRODUCTS_PER_ROW_MAX = 6;
constexpr size_t PRODUCTS_PER_BLOCK_MAX = SUBTOTALS_MAX + PRODUCTS_PER_ROW_MAX * BLOCK_ROWS_MAX;
constexpr size_t PRODUCTS_PER_BIN_MAX = 1 << (126 - PRODUCT_BITS);

static_assert(PRODUCTS_PER_BLOCK_MAX < PRODUCTS_PER_BIN_MAX, "one block must not overflow a bin");

typedef __int128 bin;

/* mantissa * 2^exponent. */
struct dyadic {
    int64_t mantissa;
    int exponent;
};

constexpr struct dyadic ONE = {1, 0};

static inline struct dyadic decompose_double(double value)
{
    int64_t bits;

    memcpy(&bits, &value, sizeof bits);
    int biased_exponent = (int)(bits >> STORED_MANTISSA_BITS & 0x7ff);
    int implicit_bit = biased_exponent != 0;
    int64_t fraction = bits & ((INT64_C(1) << STORED_MANTISSA_BITS) - 1);
    int64_t sign_mask = -(int64_t)(bits < 0);
    return (struct dyadic){
        ((fraction | (int64_t)implicit_bit << STORED_MANTISSA_BITS) ^ sign_mask) - sign_mask,
        biased_exponent - implicit_bit - FRACTIONAL_BITS_MAX};
}

static inline struct dyadic negate_if(struct dyadic a, bool condition)
{
    return (struct dyadic){(a.mantissa ^ -(int64_t)condition) + condition, a.exponent};
}

static inline struct dyadic multiply_by_minus_two(struct dyadic a)
{
    return (struct dyadic){-a.mantissa, a.exponent + 1};
}

static inline void add_product(bin *bins, struct dyadic a, struct dyadic b)
{
    unsigned bit_index = (unsigned)(a.exponent + b.exponent - FIRST_BIN_EXPONENT);

    bins[bit_index / BIN_BITS] += (bin)(a.mantissa * (1 << bit_index % BIN_BITS)) * b.mantissa;
}

static inline void add_triple_product(bin *bins, struct dyadic a, struct dyadic b, struct dyadic c)
{
    bin product = (bin)a.mantissa * b.mantissa;
    int64_t low = (int64_t)(product & ((INT64_C(1) << DBL_MANT_DIG) - 1));
    int exponent = a.exponent + b.exponent;

    add_product(bins, (struct dyadic){low, exponent}, c);
    add_product(bins, (struct dyadic){(int64_t)(product >> DBL_MANT_DIG), exponent + DBL_MANT_DIG},
                c);
}

void accumulator_init(struct accumulator *accumulator, mpq_t total)
{
    *accumulator = (struct accumulator){.total = total};
}

void accumulator_flush(struct accumulator *accumulator)
{
    unsigned char bytes[BIN_COUNT + sizeof(bin)];
    size_t first = 0, end = BIN_COUNT, size = 0;
    bin *bins = accumulator->bins, carry = 0;
    mpq_t value;

    while (first < end && bins[first] == 0)
        first++;
    while (first < end && bins[end - 1] == 0)
        end--;
    for (size_t i = first; i < end || (carry != 0 && carry != -1); i++) {
        carry += i < end ? bins[i] : 0;
        bytes[size++] = (unsigned char)carry;
        carry >>= BIN_BITS;
    }
    memset(bins + first, 0, (end - first) * sizeof *bins);
    accumulator->pending_count = 0;

    /* `bytes` is in two's complement and mpz_import is unsigned, so a negative value is
     * complemented before and after the import. */
    for (size_t i = 0; i < size; i++)
        bytes[i] ^= (unsigned char)carry;
    mpq_init(value);
    mpz_import(mpq_numref(value), size, -1, 1, 0, 0, bytes);
    if (carry < 0)
        mpz_com(mpq_numref(value), mpq_numref(value));
    mpq_mul_2exp(value, value, first * BIN_BITS);
    mpq_div_2exp(value, value, -FIRST_BIN_EXPONENT);
    mpq_add(accumulator->total, accumulator->total, value);
    mpq_clear(value);
}

/* Flushes if one more block could overflow a bin. */
static void add_pending_count(struct accumulator *accumulator, size_t product_count)
{
    accumulator->pending_count += product_count;
    if (accumulator->pending_count >= PRODUCTS_PER_BIN_MAX - PRODUCTS_PER_BLOCK_MAX)
        accumulator_flush(accumulator);
}

void accumulator_add_product(struct accumulator *accumulator, double a, double b)
{
    add_product(accumulator->bins, decompose_double(a), decompose_double(b));
    add_pending_count(accumulator, 1);
}

static inline void add_weighted_product(bin *bins, struct dyadic a, struct dyadic b,
                                        const struct differences *rows, size_t row)
{
    if (rows->weights)
        add_triple_product(bins, a, b, decompose_double(rows->weights[row]));
    else
        add_product(bins, a, b);
}

static inline double get_subtrahend(const struct differences *rows, size_t row)
{
    return rows->subtrahend ? rows->subtrahend[row] : rows->pivot;
}

static inline bool is_row_valid(const struct differences *rows, size_t row)
{
    return isfinite(rows->minuend[row]) && isfinite(get_subtrahend(rows, row)) &&
           (!rows->weights || (isfinite(rows->weights[row]) && rows->weights[row] >= 0));
}

/* Terms are expanded, because a - b need not be representable as a double. */
static bool add_row(bin *bins, enum reduction reduction, const struct differences *rows, size_t row)
{
    double minuend = rows->minuend[row], subtrahend = get_subtrahend(rows, row);
    struct dyadic a = decompose_double(minuend), b = decompose_double(subtrahend);

    if (!is_row_valid(rows, row))
        return false;
    if (reduction == REDUCE_SUM_SQUARES) {
        add_weighted_product(bins, a, a, rows, row);
        add_weighted_product(bins, multiply_by_minus_two(a), b, rows, row);
        add_weighted_product(bins, b, b, rows, row);
    } else {
        struct dyadic weight = rows->weights ? decompose_double(rows->weights[row]) : ONE;
        bool is_negated = reduction == REDUCE_SUM_ABSOLUTES && minuend < subtrahend;
        add_product(bins, negate_if(a, is_negated), weight);
        add_product(bins, negate_if(b, !is_negated), weight);
    }
    return true;
}

void combine_exact_totals(mpq_t total, enum reduction reduction, const mpq_t other)
{
    if (reduction != REDUCE_MAXIMUM)
        mpq_add(total, total, other);
    else if (mpq_cmp(other, total) > 0)
        mpq_set(total, other);
}

/* Rounding is monotonic, so the ball kernel's maximum has no error. */
static size_t add_maximum(mpq_t total, const struct differences *rows)
{
    struct ball maximum;
    size_t added_count = active_kernel->sum_with_bounds(REDUCE_MAXIMUM, rows, &maximum);
    mpq_t value;

    mpq_init(value);
    if (isfinite(maximum.high)) {
        mpq_set_d(value, maximum.high);
    } else {
        mpz_setbit(mpq_numref(value), DBL_MAX_EXP);
        for (size_t row = 0; row < rows->row_count; row++)
            added_count -= !is_row_valid(rows, row);
    }
    combine_exact_totals(total, REDUCE_MAXIMUM, value);
    mpq_clear(value);
    return added_count;
}

size_t accumulator_add_block(struct accumulator *accumulator, enum reduction reduction,
                             const struct differences *rows)
{
    struct subtotals subtotals;

    if (reduction == REDUCE_MAXIMUM)
        return add_maximum(accumulator->total, rows);

    size_t added_count = active_kernel->sum_exactly(reduction, rows, &subtotals);
    for (size_t i = 0; i < subtotals.value_count; i++)
        add_product(accumulator->bins, decompose_double(subtotals.values[i]), ONE);
    for (size_t i = 0; i < subtotals.fallback_count; i++)
        added_count += add_row(accumulator->bins, reduction, rows, subtotals.fallback_rows[i]);
    add_pending_count(accumulator,
                      subtotals.value_count + PRODUCTS_PER_ROW_MAX * subtotals.fallback_count);
    return added_count;
}
