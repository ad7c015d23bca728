/* term_kernel.c: each term in a form that has no cancellation and no intermediate overflow.
 *
 * With a = 2 - k and b = 1 - k, half the deviance of power k is
 *
 *     p^a / a - y p^b / b + y^a / (a b).
 *
 * For y > 0 that is t^2 times the second divided difference of exp at the logarithms of the three
 * monomials p^a, y p^b and y^a, where t = |ln(y / p)|. If those logarithms, in decreasing order,
 * are g t and h t apart, it is the largest monomial times the factor
 *
 *     (decay(g) - e^(-g t) decay(h)) / (g + h),  where decay(g) = (1 - e^(-g t)) / g.
 *
 * No power makes the factor singular. Its subtractions cancel only for small exponents, and below
 * SERIES_LIMIT Taylor series replace them, so it loses at most 8 bits. The largest error is the
 * monomial's: its logarithm, at most 1,550 for a finite term, has a relative error below 2^-51,
 * which makes 7e-13 at the ends of float64's range and about 1e-15 for values near 1. */
#include "daemon/numeric/term_kernel.h"

#include <float.h>
#include <math.h>
#include <string.h>

#include "daemon/numeric/elementary.h"

/* Below SERIES_LIMIT, SERIES_LENGTH terms leave a relative error below 2^-54. */
constexpr double SERIES_LIMIT = 0.125;
constexpr int SERIES_LENGTH = 10;
static const double inverse_factorials[SERIES_LENGTH + 2] = {
    1,        1,         1. / 2,     1. / 6,      1. / 24,      1. / 120,
    1. / 720, 1. / 5040, 1. / 40320, 1. / 362880, 1. / 3628800, 1. / 39916800,
};

ALWAYS_INLINE vector broadcast(double value)
{
    return value - (vector){};
}

/* In each lane, mask ? a : b. */
ALWAYS_INLINE vector select_lanes(vector_bits mask, vector a, vector b)
{
    return (vector)((mask & (vector_bits)a) | (~mask & (vector_bits)b));
}

ALWAYS_INLINE vector get_absolute(vector x)
{
    return (vector)((vector_bits)x & INT64_MAX);
}

/* The targets and predictions of one vector of rows. */
struct operands {
    vector y, p;
    double power;
};

/* 0.5 where |y| + |p| overflows, else 1. Both are then above 2^969, so scaling them is exact. */
ALWAYS_INLINE vector get_overflow_scale(vector y, vector p)
{
    return select_lanes(get_absolute(y) + get_absolute(p) > DBL_MAX, broadcast(0.5), broadcast(1));
}

ALWAYS_INLINE vector restrict_domain(struct operands in, vector_bits is_defined, vector terms)
{
    vector_bits is_finite = (get_absolute(in.y) <= DBL_MAX) & (get_absolute(in.p) <= DBL_MAX);

    return select_lanes(is_defined & is_finite, terms, broadcast(NAN));
}

ALWAYS_INLINE vector compute_relative_error(struct operands in)
{
    vector scale = get_overflow_scale(in.y, in.p), y = scale * in.y, p = scale * in.p;

    return restrict_domain(in, y != 0, get_absolute((p - y) / y));
}

ALWAYS_INLINE vector compute_symmetric_error(struct operands in)
{
    vector scale = get_overflow_scale(in.y, in.p), y = scale * in.y, p = scale * in.p;
    vector total = get_absolute(y) + get_absolute(p);

    return select_lanes(total == 0, total, 2 * (get_absolute(p - y) / total));
}

ALWAYS_INLINE vector compute_squared_error(struct operands in)
{
    return restrict_domain(in, ~(vector_bits){}, (in.p - in.y) * (in.p - in.y));
}

/* ln((offset + y) / (offset + p)), with a small relative error even if y is close to p. */
ALWAYS_INLINE vector compute_offset_log_ratio(vector y, vector p, double offset)
{
    vector smaller = offset + select_lanes(y < p, y, p), difference = get_absolute(y - p);
    vector excess = difference / smaller, magnitude = compute_log1p(excess);
    vector_bits has_overflowed = excess > DBL_MAX;

    if (IS_ANY_LANE_SET(has_overflowed))
        magnitude =
            select_lanes(has_overflowed, compute_log(difference) - compute_log(smaller), magnitude);
    return select_lanes(y < p, -magnitude, magnitude);
}

ALWAYS_INLINE vector compute_log_error(struct operands in)
{
    return restrict_domain(in, (in.y > -1) & (in.p > -1), compute_offset_log_ratio(in.y, in.p, 1));
}

/* ln(y / p) where y > 0, else 0. */
ALWAYS_INLINE vector compute_log_ratio(struct operands in)
{
    return compute_offset_log_ratio(select_lanes(in.y > 0, in.y, in.p), in.p, 0);
}

/* The sum of u^n / (n + order)! over n >= 0, for an order of 1 or 2 and |u| < SERIES_LIMIT. */
ALWAYS_INLINE vector sum_exponential_series(int order, vector u)
{
    vector sum = broadcast(inverse_factorials[SERIES_LENGTH - 1 + order]);

    UNROLLED
    for (int n = SERIES_LENGTH - 2; n >= 0; n--)
        sum = sum * u + inverse_factorials[n + order];
    return sum;
}

/* The divided difference of exp at 0, u and v, for |u| and |v| < SERIES_LIMIT. */
ALWAYS_INLINE vector sum_divided_difference_series(vector u, vector v)
{
    vector coefficient = broadcast(inverse_factorials[SERIES_LENGTH + 1]), sum = coefficient;

    UNROLLED
    for (int n = SERIES_LENGTH - 2; n >= 0; n--) {
        coefficient = coefficient * u + inverse_factorials[n + 2];
        sum = sum * v + coefficient;
    }
    return sum;
}

/* The halves keep y ln(y / p) finite whenever the deviance is. */
ALWAYS_INLINE vector compute_poisson_deviance(struct operands in, vector log_ratio)
{
    vector y = in.y, p = in.p;
    vector series = y * (2 * log_ratio * log_ratio * sum_exponential_series(2, -log_ratio));
    vector direct = 4 * (y * (log_ratio / 2) - (y - p) / 2);
    vector_bits is_close = (get_absolute(log_ratio) < SERIES_LIMIT) & (y > 0);

    return restrict_domain(in, (y >= 0) & (p > 0), select_lanes(is_close, series, direct));
}

ALWAYS_INLINE vector compute_gamma_deviance(struct operands in, vector log_ratio)
{
    vector y = in.y, p = in.p;
    vector series = log_ratio * log_ratio * sum_exponential_series(2, log_ratio);
    vector direct = (y - p) / p - log_ratio;
    vector_bits is_close = get_absolute(log_ratio) < SERIES_LIMIT;

    return restrict_domain(in, (y > 0) & (p > 0), 2 * select_lanes(is_close, series, direct));
}

/* (1 - e^(-gap t)) / gap, where `exponential` is e^(-gap t). */
ALWAYS_INLINE vector compute_decay(vector gap, vector t, vector exponential)
{
    return select_lanes(gap * t < SERIES_LIMIT, t * sum_exponential_series(1, -gap * t),
                        (1 - exponential) / gap);
}

/* Half the deviance divided by its largest monomial, for y > 0. */
ALWAYS_INLINE vector compute_tweedie_factor(struct operands in, vector log_ratio)
{
    /* The monomials' logarithms are ln(p^a) plus 0, 1 and a times ln(y / p). */
    double a = 2 - in.power, b = 1 - in.power;
    vector upper_gap = broadcast(a < 0 ? 1 : fabs(b)), lower_gap = broadcast(b > 0 ? 1 : fabs(a));
    vector g = select_lanes(in.y > in.p, upper_gap, lower_gap);
    vector h = select_lanes(in.y > in.p, lower_gap, upper_gap);
    vector t = get_absolute(log_ratio);
    vector g_exponential = compute_exp(-g * t), h_exponential = compute_exp(-h * t);
    vector difference =
        compute_decay(g, t, g_exponential) - g_exponential * compute_decay(h, t, h_exponential);

    return select_lanes((g + h) * t < SERIES_LIMIT,
                        t * t * sum_divided_difference_series(-g * t, -(g + h) * t),
                        difference / (g + h));
}

/* The largest monomial is multiplier * base^b, where each is |y| or p. This is ln(base). */
ALWAYS_INLINE vector compute_tweedie_log_base(struct operands in)
{
    vector_bits is_target = in.power > 2   ? in.y < in.p
                            : in.power < 0 ? in.y > in.p
                                           : (vector_bits){};

    return compute_log(select_lanes(is_target, in.y, in.p));
}

/* base^(b / 4), which is finite if the deviance is. */
ALWAYS_INLINE vector compute_tweedie_fourth_root(struct operands in, vector log_base)
{
    return compute_exp((1 - in.power) / 4 * log_base);
}

/* The product overflows or underflows only if the deviance does. */
ALWAYS_INLINE vector compute_tweedie_deviance(struct operands in, vector positive_factor,
                                              vector fourth_root)
{
    double a = 2 - in.power, b = 1 - in.power;
    double target_min = b > 0 ? -DBL_MAX : a > 0 ? 0 : DBL_TRUE_MIN;
    vector y = in.y, p = in.p;
    vector multiplier = a < 0 ? y : select_lanes(get_absolute(y) > p, get_absolute(y), p);
    /* For y <= 0, the deviance has no y^a, and its two addends have the same sign. */
    vector factor = 2 * select_lanes(y > 0, positive_factor,
                                     p / multiplier * (1 / a) - y / multiplier * (1 / b));
    vector monomial_root = compute_sqrt(multiplier) * fourth_root * fourth_root;

    return restrict_domain(
        in, (y >= target_min) & (p > 0),
        select_lanes(y == p, broadcast(0), monomial_root * factor * monomial_root));
}

/* Stores step(operands, ...) in `results` for each vector of `block`, whose first index is `row`. A
 * term takes several short passes, because the CPU overlaps the vectors of a short pass, but waits
 * for each intermediate result in a long one. */
#define RUN_PASS(results, step, ...)                                                              \
    for (size_t row = 0; row < block->row_count; row += LANE_COUNT)                               \
    *(unaligned_vector *)((results) + row) = step(                                                \
        (struct operands){load_vector(block->target + row), load_vector(block->prediction + row), \
                          power} __VA_OPT__(, ) __VA_ARGS__)

static void compute_deviances(double power, const struct block *block, double terms[])
{
    double roots[BLOCK_ROWS_MAX];

    RUN_PASS(terms, compute_log_ratio);
    if (power == 1) {
        RUN_PASS(terms, compute_poisson_deviance, load_vector(terms + row));
    } else if (power == 2) {
        RUN_PASS(terms, compute_gamma_deviance, load_vector(terms + row));
    } else {
        RUN_PASS(terms, compute_tweedie_factor, load_vector(terms + row));
        RUN_PASS(roots, compute_tweedie_log_base);
        RUN_PASS(roots, compute_tweedie_fourth_root, load_vector(roots + row));
        RUN_PASS(terms, compute_tweedie_deviance, load_vector(terms + row),
                 load_vector(roots + row));
    }
}

/* block->row_count must be a multiple of LANE_COUNT. */
static void compute_whole_vectors(enum term_kind kind, double power, const struct block *block,
                                  double terms[])
{
    if (kind == TERM_RELATIVE_ERROR)
        RUN_PASS(terms, compute_relative_error);
    else if (kind == TERM_SYMMETRIC_ERROR)
        RUN_PASS(terms, compute_symmetric_error);
    else if (kind == TERM_LOG_ERROR)
        RUN_PASS(terms, compute_log_error);
    else if (power == 0)
        RUN_PASS(terms, compute_squared_error);
    else
        compute_deviances(power, block, terms);
}

void WITH_ISA_SUFFIX(compute_terms)(enum term_kind kind, double power, const struct block *block,
                                    double terms[])
{
    size_t tail_count = block->row_count % LANE_COUNT, tail_row = block->row_count - tail_count;
    double target[LANE_COUNT] = {}, prediction[LANE_COUNT] = {}, tail_terms[LANE_COUNT];

    compute_whole_vectors(kind, power,
                          &(struct block){block->target, block->prediction, .row_count = tail_row},
                          terms);
    if (tail_count == 0)
        return;
    for (size_t i = 0; i < tail_count; i++) {
        target[i] = block->target[tail_row + i];
        prediction[i] = block->prediction[tail_row + i];
    }
    compute_whole_vectors(kind, power, &(struct block){target, prediction, .row_count = LANE_COUNT},
                          tail_terms);
    memcpy(terms + tail_row, tail_terms, tail_count * sizeof *terms);
}
