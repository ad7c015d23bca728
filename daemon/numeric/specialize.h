/* specialize.h: macros for loops that the compiler specializes at each call site. */
#ifndef DAEMON_NUMERIC_SPECIALIZE_H
#define DAEMON_NUMERIC_SPECIALIZE_H

#include "daemon/numeric/block.h"

/* For a function that receives a `struct loop` or a dtype as a constant. Each constant gets its own
 * loop, with no branch on it in the loop body. */
#define ALWAYS_INLINE [[gnu::always_inline]] static inline

#define UNROLLED _Pragma("GCC unroll 16")

/* The variant of a loop over `struct differences`. */
struct loop {
    enum reduction reduction;
    enum {
        SUBTRACT_ARRAY,
        SUBTRACT_PIVOT,
        SUBTRACT_NOTHING
    } subtrahend;
    bool is_weighted;
};

static inline struct loop select_loop(enum reduction reduction, const struct differences *rows)
{
    return (struct loop){
        reduction,
        rows->subtrahend   ? SUBTRACT_ARRAY
        : rows->pivot != 0 ? SUBTRACT_PIVOT
                           : SUBTRACT_NOTHING,
        rows->weights && reduction != REDUCE_MAXIMUM,
    };
}

/* Returns function(constant, ...), where `constant` is a compile-time copy of `variant`. */
#define RETURN_SPECIALIZED(function, variant, ...)                               \
    SPECIALIZE_WEIGHTING(function, variant, REDUCE_SUM_SQUARES, __VA_ARGS__)     \
    SPECIALIZE_WEIGHTING(function, variant, REDUCE_SUM_ABSOLUTES, __VA_ARGS__)   \
    SPECIALIZE_WEIGHTING(function, variant, REDUCE_SUM, __VA_ARGS__)             \
    SPECIALIZE_SUBTRAHEND(function, variant, REDUCE_MAXIMUM, false, __VA_ARGS__) \
    unreachable()

#define SPECIALIZE_WEIGHTING(function, variant, kind, ...)             \
    SPECIALIZE_SUBTRAHEND(function, variant, kind, false, __VA_ARGS__) \
    SPECIALIZE_SUBTRAHEND(function, variant, kind, true, __VA_ARGS__)

#define SPECIALIZE_SUBTRAHEND(function, variant, kind, weighted, ...)                    \
    if ((variant).reduction == (kind) && (variant).is_weighted == (weighted)) {          \
        if ((variant).subtrahend == SUBTRACT_ARRAY)                                      \
            return function((struct loop){kind, SUBTRACT_ARRAY, weighted}, __VA_ARGS__); \
        if ((variant).subtrahend == SUBTRACT_PIVOT)                                      \
            return function((struct loop){kind, SUBTRACT_PIVOT, weighted}, __VA_ARGS__); \
        return function((struct loop){kind, SUBTRACT_NOTHING, weighted}, __VA_ARGS__);   \
    }

#endif
