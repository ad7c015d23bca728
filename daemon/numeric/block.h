/* block.h: the units of input of every summation method. All values are borrowed. */
#ifndef DAEMON_NUMERIC_BLOCK_H
#define DAEMON_NUMERIC_BLOCK_H

#include <stddef.h>

/* A block stays in the L1 cache between passes. The error bound in ball_kernel.c and the headroom
 * in exact_kernel.c both depend on this limit. */
constexpr size_t BLOCK_ROWS_MAX = 1024;

/* A float64 at any alignment, so that values can be read in place from a message. */
typedef double unaligned_double [[gnu::aligned(1), gnu::may_alias]];

static_assert(alignof(unaligned_double) == 1);

/* At most BLOCK_ROWS_MAX consecutive rows of one column. `weights` may be nullptr. */
struct block {
    const unaligned_double *target, *prediction, *weights;
    size_t row_count;
};

/* The exact differences d = minuend - subtrahend of at most BLOCK_ROWS_MAX rows. */
struct differences {
    const unaligned_double *minuend;
    const unaligned_double *subtrahend; /* If nullptr, `pivot` is subtracted from every row. */
    const unaligned_double *weights;    /* If not nullptr, they multiply the terms of a sum. */
    size_t row_count;
    double pivot;
};

/* How differences are reduced to one number. */
enum reduction {
    REDUCE_SUM,           /* sum(w d) */
    REDUCE_SUM_ABSOLUTES, /* sum(w |d|) */
    REDUCE_SUM_SQUARES,   /* sum(w d^2) */
    REDUCE_MAXIMUM,       /* max(|d|), rounded to float64. It ignores the weights. */
};

/* The size of the block that starts at `first_row` in a column of `row_count` rows. */
static inline size_t block_count_rows(size_t first_row, size_t row_count)
{
    return row_count - first_row < BLOCK_ROWS_MAX ? row_count - first_row : BLOCK_ROWS_MAX;
}

#endif
