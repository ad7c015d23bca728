/* metric_sample.h: seeded test pairs and contracts. A seed yields the same pair on every CPU. */
#ifndef TESTS_UNIT_METRIC_SAMPLE_H
#define TESTS_UNIT_METRIC_SAMPLE_H

#include "daemon/metric/metric.h"

/* SplitMix64. */
uint64_t sample_next_random(uint64_t *seed);

struct sample {
    size_t row_count, column_count;
    double *target, *prediction, *weights;
};

/* Draws from one of many distributions, including rounding ties and extreme exponents. */
struct sample sample_make_random(uint64_t *seed, size_t row_count, size_t column_count,
                                 msgpack_zone *zone);

/* Data that must stay on the fast paths: targets near `mean`, residuals of at most `residual_max`,
 * and all values multiples of `step`. The first profile is noisy data. */
constexpr size_t TYPICAL_PROFILE_COUNT = 4;
extern const struct typical_profile {
    const char *name;
    double mean, residual_max, step;
} typical_profiles[TYPICAL_PROFILE_COUNT];

struct sample sample_make_typical(const struct typical_profile *profile, size_t row_count,
                                  size_t column_count, msgpack_zone *zone);

void sample_shuffle_rows(uint64_t *seed, struct sample *sample);

/* A range of the sample's rows, in the shape that `contract` requires. */
struct metric_input sample_make_input(const struct sample *sample, const struct contract *contract,
                                      size_t first_row, size_t row_count);

/* Moves every value into the domain of the logarithmic metrics. */
void sample_make_positive(struct sample *sample);

/* The kernels' sums: three reductions and three kinds of subtrahend, with and without weights. */
constexpr size_t SUM_VARIANT_COUNT = 18;

/* `sample` must be a single block of one column. */
struct differences sample_select_differences(const struct sample *sample, size_t variant,
                                             enum reduction *reduction);

/* Enumerates every form of every base metric, with a random parameter. Returns false past the
 * last. */
bool sample_get_contract(uint64_t *seed, size_t index, struct contract *contract);

#endif
