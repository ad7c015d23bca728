/* bench.h: helpers for the benchmark programs. Each program prints one JSON object, or exits with
 * an error message. */
#ifndef TESTS_BENCH_BENCH_H
#define TESTS_BENCH_BENCH_H

#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

static inline double get_monotonic_seconds(void)
{
    struct timespec time;

    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec * 1e-9;
}

/* Returns zeroed memory. Exits if `count` is 0 or the allocation fails. */
static inline void *allocate_array(size_t count, size_t item_size)
{
    void *memory = count > 0 ? calloc(count, item_size) : nullptr;

    if (!memory)
        errx(1, "cannot allocate %zu items of %zu bytes", count, item_size);
    return memory;
}

/* Returns `count` values in [0, 1), which the caller frees. */
static inline double *make_random_values(size_t count)
{
    double *values = allocate_array(count, sizeof *values);

    for (size_t i = 0; i < count; i++)
        values[i] = drand48();
    return values;
}

static inline int compare_doubles(const void *a, const void *b)
{
    double x = *(const double *)a, y = *(const double *)b;

    return (x > y) - (x < y);
}

/* Sorts `values` in place. `fraction` is in [0, 1]. */
static inline double compute_quantile(double *values, size_t count, double fraction)
{
    qsort(values, count, sizeof *values, compare_doubles);
    return values[(size_t)(fraction * (double)(count - 1))];
}

#endif
