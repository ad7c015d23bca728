/* radix_sort.h: sorts rows by a 64-bit key, in linear time for any input. */
#ifndef DAEMON_NUMERIC_RADIX_SORT_H
#define DAEMON_NUMERIC_RADIX_SORT_H

#include <stdint.h>
#include <string.h>

#include "daemon/numeric/block.h"

struct keyed_row {
    uint64_t key;
    size_t row;
};

/* Keys compare like their values, so -0 and 0 have the same key. `value` must not be NaN. */
static inline uint64_t make_sort_key(double value)
{
    int64_t bits;

    value += 0.0; /* Converts -0 to 0. */
    memcpy(&bits, &value, sizeof bits);
    return (uint64_t)(bits ^ (bits >> 63 | INT64_MIN));
}

/* A stable sort in ascending order. `scratch` must have a capacity of `count`. */
void radix_sort_rows(struct keyed_row *rows, struct keyed_row *scratch, size_t count);

/* Returns the rows of `count` > 0 values, sorted by value. The caller frees them. Returns nullptr
 * if memory allocation fails. No value may be NaN. */
struct keyed_row *sort_rows_by_value(const unaligned_double *values, size_t count);

/* Like sort_rows_by_value, but returns the values. */
double *copy_sorted_values(const unaligned_double *values, size_t count);

/* The index after the last row that has the key of rows[first], in `count` sorted rows. */
static inline size_t find_tie_end(const struct keyed_row *rows, size_t first, size_t count)
{
    size_t end = first + 1;

    while (end < count && rows[end].key == rows[first].key)
        end++;
    return end;
}

#endif
