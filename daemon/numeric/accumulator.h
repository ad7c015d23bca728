/* accumulator.h: adds blocks and products of doubles to a GMP rational, without rounding error. */
#ifndef DAEMON_NUMERIC_ACCUMULATOR_H
#define DAEMON_NUMERIC_ACCUMULATOR_H

#include <float.h>
#include <gmp.h>

#include "daemon/numeric/block.h"

/* Every double is a multiple of 2^-1074. */
constexpr int FRACTIONAL_BITS_MAX = DBL_MANT_DIG - DBL_MIN_EXP;

/* Carry propagation yields one byte per bin. The bins cover any product of three doubles. */
constexpr int BIN_BITS = 8;
constexpr int BIN_COUNT = 3 * (FRACTIONAL_BITS_MAX + DBL_MAX_EXP) / BIN_BITS;

/* Borrows `total` and owns no memory. */
struct accumulator {
    mpq_ptr total;
    size_t pending_count; /* An upper bound on the number of products in any bin. */
    __int128 bins[BIN_COUNT];
};

/* Additions are buffered: `total` is complete only after accumulator_flush. */
void accumulator_init(struct accumulator *accumulator, mpq_t total);
void accumulator_flush(struct accumulator *accumulator);

/* Reduces `rows` into the total. Returns the number of rows added, which is less than
 * rows->row_count if a term has a non-finite value or a negative weight. A maximum that overflows
 * is 2^1024. */
[[nodiscard]] size_t accumulator_add_block(struct accumulator *accumulator,
                                           enum reduction reduction,
                                           const struct differences *rows);

/* Combines the results of `reduction` on two sets of rows. */
void combine_exact_totals(mpq_t total, enum reduction reduction, const mpq_t other);

/* `a` and `b` must be finite. */
void accumulator_add_product(struct accumulator *accumulator, double a, double b);

#endif
