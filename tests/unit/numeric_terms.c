/* The term kernel against the textbook formulas, evaluated by MPFR. */
#include <criterion/criterion.h>
#include <float.h>
#include <math.h>
#include <mpfr.h>

#include "daemon/numeric/kernel.h"
#include "daemon/numeric/reference_terms.h"
#include "schema/slice.h"
#include "tests/unit/term_sample.h"

/* The formulas cancel at most 2 * 53 + 20 bits. */
constexpr mpfr_prec_t PRECISION = 256;

static bool is_in_domain(struct term_case term, double y, double p)
{
    if (term.kind == TERM_RELATIVE_ERROR)
        return y != 0;
    if (term.kind == TERM_LOG_ERROR)
        return y > -1 && p > -1;
    if (term.kind == TERM_SYMMETRIC_ERROR || term.power == 0)
        return true;
    return p > 0 && (term.power < 0 || y > 0 || (y == 0 && term.power < 2));
}

/* Adds multiplier * base^exponent / divisor to `total`. */
static void add_monomial(mpfr_t total, double multiplier, double base, mpfr_t exponent,
                         mpfr_t divisor)
{
    MPFR_DECL_INIT(monomial, PRECISION);

    mpfr_set_d(monomial, base, MPFR_RNDN);
    mpfr_pow(monomial, monomial, exponent, MPFR_RNDN);
    mpfr_mul_d(monomial, monomial, multiplier, MPFR_RNDN);
    mpfr_div(monomial, monomial, divisor, MPFR_RNDN);
    mpfr_add(total, total, monomial, MPFR_RNDN);
}

static void compute_half_deviance(mpfr_t result, double power, double y, double p)
{
    MPFR_DECL_INIT(a, PRECISION);
    MPFR_DECL_INIT(b, PRECISION);
    MPFR_DECL_INIT(scratch, PRECISION);

    if (power == 1 || power == 2) {
        mpfr_set_d(scratch, y, MPFR_RNDN);
        mpfr_div_d(scratch, scratch, p, MPFR_RNDN);
        mpfr_log(result, scratch, MPFR_RNDN);
        if (power == 1) {
            mpfr_mul_d(result, result, y, MPFR_RNDN);
            mpfr_sub_d(result, result, y, MPFR_RNDN);
            if (y == 0)
                mpfr_set_zero(result, 1);
            mpfr_add_d(result, result, p, MPFR_RNDN);
        } else {
            mpfr_sub(result, scratch, result, MPFR_RNDN);
            mpfr_sub_d(result, result, 1, MPFR_RNDN);
        }
        return;
    }
    mpfr_set_d(scratch, power, MPFR_RNDN);
    mpfr_d_sub(a, 2, scratch, MPFR_RNDN);
    mpfr_d_sub(b, 1, scratch, MPFR_RNDN);
    mpfr_mul(scratch, a, b, MPFR_RNDN);
    mpfr_set_zero(result, 1);
    add_monomial(result, 1, fmax(y, 0), a, scratch);
    add_monomial(result, -y, p, b, b);
    add_monomial(result, 1, p, a, a);
}

static void compute_expected(mpfr_t result, struct term_case term, double y, double p)
{
    MPFR_DECL_INIT(scratch, PRECISION);

    mpfr_set_d(result, p, MPFR_RNDN);
    mpfr_sub_d(result, result, y, MPFR_RNDN);
    mpfr_abs(result, result, MPFR_RNDN);
    if (y == p)
        return;
    if (term.kind == TERM_RELATIVE_ERROR) {
        mpfr_div_d(result, result, fabs(y), MPFR_RNDN);
    } else if (term.kind == TERM_SYMMETRIC_ERROR) {
        mpfr_set_d(scratch, fabs(y), MPFR_RNDN);
        mpfr_add_d(scratch, scratch, fabs(p), MPFR_RNDN);
        mpfr_div(result, result, scratch, MPFR_RNDN);
        mpfr_mul_d(result, result, 2, MPFR_RNDN);
    } else if (term.kind == TERM_LOG_ERROR) {
        mpfr_set_d(result, p, MPFR_RNDN);
        mpfr_log1p(result, result, MPFR_RNDN);
        mpfr_set_d(scratch, y, MPFR_RNDN);
        mpfr_log1p(scratch, scratch, MPFR_RNDN);
        mpfr_sub(result, scratch, result, MPFR_RNDN);
    } else if (term.power == 0) {
        mpfr_sqr(result, result, MPFR_RNDN);
    } else {
        compute_half_deviance(result, term.power, y, p);
        mpfr_mul_d(result, result, 2, MPFR_RNDN);
    }
}

/* The error of `actual`, as defined for TERM_ERROR_MAX. Values above DBL_MAX count as DBL_MAX. */
static double measure_error(struct term_case term, double y, double p, double actual)
{
    MPFR_DECL_INIT(true_term, PRECISION);

    if (!is_in_domain(term, y, p))
        return isnan(actual) ? 0 : INFINITY;
    if (isnan(actual) || (term.kind != TERM_LOG_ERROR && signbit(actual)))
        return INFINITY;
    compute_expected(true_term, term, y, p);
    double expected = fmin(mpfr_get_d(true_term, MPFR_RNDN), DBL_MAX);
    return fabs(fmin(actual, DBL_MAX) - expected) / fmax(fabs(expected), DBL_MIN);
}

static double compute_one_term(struct term_case term, double y, double p)
{
    double result;

    kernel_get_supported(0)->compute_terms(term.kind, term.power,
                                           &(struct block){&y, &p, .row_count = 1}, &result);
    return result;
}

Test(numeric_terms, random_rows_are_within_the_error_bound)
{
    uint64_t seed = 1;

    for (size_t i = 0; i < TERM_CASE_COUNT; i++)
        for (int row = 0; row < 3000; row++) {
            struct term_case term = term_cases[i];
            double y, p;
            sample_draw_term_row(&seed, term.power, &y, &p);
            double actual = compute_one_term(term, y, p), error = measure_error(term, y, p, actual);
            if (!(error <= TERM_ERROR_MAX))
                cr_assert_fail("kind %d, power %g, y %a, p %a: got %a, relative error %g",
                               term.kind, term.power, y, p, actual, error);
        }
}

Test(numeric_terms, boundary_rows_are_within_the_error_bound)
{
    static const double values[] = {
        -DBL_MAX,      -2,      -1,      -1 + 0x1p-53,
        -DBL_TRUE_MIN, -0.0,    0,       DBL_TRUE_MIN,
        DBL_MIN,       1e-160,  0.5,     1,
        1 + 0x1p-52,   2,       1e8,     1e8 + 1,
        1e160,         5.9e307, 1.7e308, DBL_MAX,
    };

    for (size_t i = 0; i < TERM_CASE_COUNT; i++)
        for (size_t pair = 0; pair < COUNT_OF(values) * COUNT_OF(values); pair++) {
            struct term_case term = term_cases[i];
            double y = values[pair / COUNT_OF(values)], p = values[pair % COUNT_OF(values)];
            double actual = compute_one_term(term, y, p), error = measure_error(term, y, p, actual);
            if (!(error <= TERM_ERROR_MAX))
                cr_assert_fail("kind %d, power %g, y %a, p %a: got %a, relative error %g",
                               term.kind, term.power, y, p, actual, error);
        }
}

Test(numeric_terms, non_finite_rows_give_nan)
{
    static const double values[] = {NAN, INFINITY, -INFINITY};

    for (size_t i = 0; i < TERM_CASE_COUNT; i++)
        for (size_t j = 0; j < COUNT_OF(values); j++) {
            cr_expect(isnan(compute_one_term(term_cases[i], values[j], 1)), "case %zu", i);
            cr_expect(isnan(compute_one_term(term_cases[i], 1, values[j])), "case %zu", i);
        }
}

Test(numeric_terms, every_kernel_gives_the_same_bits)
{
    active_kernel = kernel_get_supported(0);
    uint64_t expected = sample_digest_terms();

    for (size_t i = 1; (active_kernel = kernel_get_supported(i)); i++)
        cr_expect_eq(sample_digest_terms(), expected, "%s", active_kernel->name);
}

Test(numeric_terms, reference_terms_match_wherever_the_kernel_is_finite)
{
    double y[BLOCK_ROWS_MAX], p[BLOCK_ROWS_MAX], expected[BLOCK_ROWS_MAX], actual[BLOCK_ROWS_MAX];
    uint64_t seed = 1;

    for (size_t i = 0; i < 64 * TERM_CASE_COUNT; i++) {
        struct term_case term = term_cases[i % TERM_CASE_COUNT];
        struct block block = {y, p, .row_count = BLOCK_ROWS_MAX - i % 8};
        for (size_t row = 0; row < block.row_count; row++)
            sample_draw_term_row(&seed, term.power, &y[row], &p[row]);
        kernel_get_supported(0)->compute_terms(term.kind, term.power, &block, expected);
        compute_reference_terms(term.kind, term.power, &block, actual);
        for (size_t row = 0; row < block.row_count; row++) {
            double tolerance = REFERENCE_TERM_ERROR_MAX * fmax(fabs(expected[row]), DBL_MIN);
            if (isfinite(expected[row]) && !(fabs(actual[row] - expected[row]) <= tolerance))
                cr_assert_fail("kind %d, power %g, y %a, p %a: got %a, expected %a", term.kind,
                               term.power, y[row], p[row], actual[row], expected[row]);
        }
    }
}
