/* rounding.h: correct rounding of rationals to the nearest double, with ties to even. A result may
 * be subnormal, and is infinite on overflow. */
#ifndef DAEMON_NUMERIC_ROUNDING_H
#define DAEMON_NUMERIC_ROUNDING_H

#include <gmp.h>

double round_rational(const mpq_t value);

/* Rounds the square root of |value| once. The result has the sign of `value`. */
double round_rational_sqrt(const mpq_t value);

#endif
