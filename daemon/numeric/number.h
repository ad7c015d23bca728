/* number.h: arithmetic on either balls or rationals, so that one formula serves both.
 *
 * The operands of an operation must be of the same kind. A rational quotient with a divisor of 0 is
 * undefined, and so is every result of an undefined operand. */
#ifndef DAEMON_NUMERIC_NUMBER_H
#define DAEMON_NUMERIC_NUMBER_H

#include <gmp.h>
#include <stddef.h>
#include <stdint.h>

#include "daemon/numeric/ball.h"

/* The limit on the intermediate results of one formula. */
constexpr size_t POOL_RATIONALS_MAX = 64;

/* Owns intermediate rationals. Initialize both counts to 0; reset `used_count` to reuse them. */
struct rational_pool {
    size_t used_count, initialized_count;
    mpq_t values[POOL_RATIONALS_MAX];
};

struct number {
    struct ball ball;           /* The value if `pool` is nullptr. */
    struct rational_pool *pool; /* Allocates the results of operations on this number. */
    mpq_srcptr exact;           /* nullptr if the number is a ball or undefined. */
    bool is_root;               /* The value is sqrt(|exact|), with the sign of `exact`. */
};

/* The result has an unspecified value. */
mpq_ptr rational_pool_allocate(struct rational_pool *pool);
void rational_pool_free(struct rational_pool *pool);

/* Returns the finite `value` as a rational or, if `pool` is nullptr, as a ball. */
struct number number_make(struct rational_pool *pool, double value);

/* The same for an integer. As a ball, it must be at most 2^53. */
struct number number_make_count(struct rational_pool *pool, uint64_t count);

struct number number_add(struct number a, struct number b);
struct number number_subtract(struct number a, struct number b);
struct number number_multiply(struct number a, struct number b);

/* `b` must not be negative. */
struct number number_divide(struct number a, struct number b);

/* sqrt(a) and a / sqrt(b). The results may only be rounded. */
struct number number_sqrt(struct number a);
struct number number_divide_by_sqrt(struct number a, struct number b);

/* Stores the correctly rounded value: infinity on overflow, or NaN if it is undefined. Returns
 * false for a ball that does not determine a finite result. */
[[nodiscard]] bool number_try_round(struct number a, double *rounded);

/* number_try_round for a rational, which cannot fail. */
double number_round(struct number a);

#endif
