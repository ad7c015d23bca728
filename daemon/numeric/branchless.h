/* branchless.h: selection for loops whose conditions depend on the data, where a branch would be
 * mispredicted on every other row. */
#ifndef DAEMON_NUMERIC_BRANCHLESS_H
#define DAEMON_NUMERIC_BRANCHLESS_H

#include <stdint.h>

/* condition ? a : b. GCC compiles that expression, and a product with a bool, to a branch. */
static inline double select_double(bool condition, double a, double b)
{
    union {
        double value;
        uint64_t bits;
    } selected = {a}, other = {b};

    selected.bits ^= (selected.bits ^ other.bits) & ((uint64_t)condition - 1);
    return selected.value;
}

#endif
