#include "daemon/numeric/rounding.h"

#include <float.h>
#include <math.h>

static_assert(LDBL_MANT_DIG >= 64 && sizeof(long) == 8, "round_root needs 64 bits in both types");

/* Rounds the value (degree 1) or its square root (degree 2). Computes about 60 leading bits and a
 * sticky bit, which a long double represents exactly at any exponent. Converting that to double
 * rounds like the true value, including to a subnormal or to infinity. */
static double round_root(const mpq_t value, int degree)
{
    long exponent =
        (long)mpz_sizeinbase(mpq_numref(value), 2) - (long)mpz_sizeinbase(mpq_denref(value), 2);
    long shift = 60 - exponent / degree;
    mpz_t leading_bits, remainder;

    mpz_inits(leading_bits, remainder, nullptr);
    mpz_mul_2exp(leading_bits, mpq_numref(value), shift > 0 ? shift * degree : 0);
    mpz_mul_2exp(remainder, mpq_denref(value), shift < 0 ? -shift * degree : 0);
    mpz_tdiv_qr(leading_bits, remainder, leading_bits, remainder);
    bool is_inexact = mpz_sgn(remainder) != 0;
    if (degree == 2) {
        mpz_abs(leading_bits, leading_bits);
        mpz_sqrtrem(leading_bits, remainder, leading_bits);
        is_inexact |= mpz_sgn(remainder) != 0;
    }
    double magnitude = (double)ldexpl(mpz_get_ui(leading_bits) | is_inexact, (int)-shift);
    mpz_clears(leading_bits, remainder, nullptr);
    return mpq_sgn(value) < 0 ? -magnitude : magnitude;
}

double round_rational(const mpq_t value)
{
    return round_root(value, 1);
}

double round_rational_sqrt(const mpq_t value)
{
    return round_root(value, 2);
}
