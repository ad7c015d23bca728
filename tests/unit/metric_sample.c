#include "tests/unit/metric_sample.h"

#include <float.h>
#include <math.h>

uint64_t sample_next_random(uint64_t *seed)
{
    uint64_t mixed = *seed += 0x9e3779b97f4a7c15;

    mixed = (mixed ^ mixed >> 30) * 0xbf58476d1ce4e5b9;
    mixed = (mixed ^ mixed >> 27) * 0x94d049bb133111eb;
    return mixed ^ mixed >> 31;
}

static int draw_integer(uint64_t *seed, int min, int max)
{
    return min + (int)(sample_next_random(seed) % (uint64_t)(max - min + 1));
}

/* Values of either sign, with a magnitude below 2^exponent_max. */
struct distribution {
    int significant_bits, exponent_min, exponent_max;
};

static double draw_double(uint64_t *seed, struct distribution distribution)
{
    double mantissa = (double)(sample_next_random(seed) >> (64 - distribution.significant_bits));
    double value =
        ldexp(mantissa, draw_integer(seed, distribution.exponent_min, distribution.exponent_max) -
                            distribution.significant_bits);

    return sample_next_random(seed) & 1 ? value : -value;
}

static struct distribution draw_distribution(uint64_t *seed)
{
    static const struct distribution distributions[] = {
        {53, 0, 0},       {53, -8, 8},      {24, -3, 3},        {4, 4, 4},      {1, -28, 1},
        {27, 27, 27},     {53, -300, 300},  {53, -1074, 1024},  {53, 505, 514}, {53, -545, -505},
        {53, -490, -470}, {53, 1020, 1024}, {53, -1074, -1015}, {2, -1074, 0},  {53, -34, 0},
        {53, 246, 251},   {53, -285, -248}, {8, -90, 0},
    };
    return distributions[sample_next_random(seed) % COUNT_OF(distributions)];
}

static double draw_prediction(uint64_t *seed, int mode, double target,
                              struct distribution distribution)
{
    switch (mode) {
    case 0:
        return target;
    case 1:
        return nextafter(target, sample_next_random(seed) % 4 ? target : 0);
    case 2:
        return target * (1 - fabs(draw_double(seed, (struct distribution){53, -20, -1})));
    case 3:
        return 0;
    default:
        return draw_double(seed, distribution);
    }
}

static struct sample allocate_sample(size_t row_count, size_t column_count, msgpack_zone *zone)
{
    size_t count = row_count * column_count;
    double *values = zone_allocate(zone, 2 * count + row_count, sizeof *values);

    return (struct sample){row_count, column_count, values, values + count, values + 2 * count};
}

struct sample sample_make_random(uint64_t *seed, size_t row_count, size_t column_count,
                                 msgpack_zone *zone)
{
    struct sample sample = allocate_sample(row_count, column_count, zone);
    struct distribution targets = draw_distribution(seed), weights = draw_distribution(seed);
    struct distribution predictions =
        sample_next_random(seed) % 4 ? targets : draw_distribution(seed);
    double offset = targets.exponent_max < 900 && sample_next_random(seed) % 4 == 0
                        ? ldexp(1, targets.exponent_max + draw_integer(seed, 0, 56))
                        : 0;
    int mode = draw_integer(seed, 0, 9);

    for (size_t i = 0; i < row_count * column_count; i++) {
        sample.target[i] = offset + draw_double(seed, targets);
        sample.prediction[i] = draw_prediction(seed, mode, sample.target[i], predictions);
    }
    for (size_t row = 0; row < row_count; row++)
        sample.weights[row] = fabs(draw_double(seed, weights));
    return sample;
}

const struct typical_profile typical_profiles[TYPICAL_PROFILE_COUNT] = {
    {"noisy", 0, 1, 0x1p-60},
    {"perfect", 0, 0, 0x1p-60},
    {"small integers", 0, 3, 1},
    {"timestamps", 1.7e12, 1, 0x1p-10},
};

struct sample sample_make_typical(const struct typical_profile *profile, size_t row_count,
                                  size_t column_count, msgpack_zone *zone)
{
    struct sample sample = allocate_sample(row_count, column_count, zone);
    double step = profile->step;
    uint64_t seed = 5;

    for (size_t i = 0; i < row_count * column_count; i++) {
        double offset = ldexp((double)sample_next_random(&seed), -60);
        double residual = profile->residual_max * ldexp((double)sample_next_random(&seed), -64);
        sample.target[i] = profile->mean + step * round(offset / step);
        sample.prediction[i] = sample.target[i] + step * round(residual / step);
        sample.weights[i / column_count] = (double)(sample_next_random(&seed) % 5);
    }
    return sample;
}

static void swap_rows(double *values, size_t column_count, size_t a, size_t b)
{
    for (size_t column = 0; column < column_count; column++) {
        double saved = values[a * column_count + column];
        values[a * column_count + column] = values[b * column_count + column];
        values[b * column_count + column] = saved;
    }
}

void sample_shuffle_rows(uint64_t *seed, struct sample *sample)
{
    for (size_t row = 1; row < sample->row_count; row++) {
        size_t other = sample_next_random(seed) % (row + 1);
        swap_rows(sample->target, sample->column_count, row, other);
        swap_rows(sample->prediction, sample->column_count, row, other);
        swap_rows(sample->weights, 1, row, other);
    }
}

struct metric_input sample_make_input(const struct sample *sample, const struct contract *contract,
                                      size_t first_row, size_t row_count)
{
    struct shape shape = {contract->is_multi_output ? 2 : 1,
                          {(int64_t)row_count, (int64_t)sample->column_count}};
    size_t start = first_row * sample->column_count,
           size = row_count * sample->column_count * sizeof(double);

    return (struct metric_input){
        .target = {DTYPE_FLOAT64, shape, (const char *)(sample->target + start), size},
        .prediction = {DTYPE_FLOAT64, shape, (const char *)(sample->prediction + start), size},
        .weights = {contract->is_weighted ? DTYPE_FLOAT64 : DTYPE_NONE,
                    {1, {(int64_t)row_count}},
                    (const char *)(sample->weights + first_row),
                    row_count * sizeof(double)},
    };
}

struct differences sample_select_differences(const struct sample *sample, size_t variant,
                                             enum reduction *reduction)
{
    size_t subtrahend_kind = variant / 2 % 3;

    *reduction = (enum reduction)(variant / 6);
    return (struct differences){
        .minuend = sample->prediction,
        .subtrahend = subtrahend_kind == 0 ? sample->target : nullptr,
        .weights = variant % 2 ? sample->weights : nullptr,
        .row_count = sample->row_count,
        .pivot = subtrahend_kind == 1 ? sample->target[0] : 0,
    };
}

static double draw_parameter(uint64_t *seed, const struct parameter *parameter)
{
    static const double values[] = {0, 0.1, 0.5, 0.9, 1, 1.5, 2, 3, -1, 0x1p-30, 1e-300, 1e200};

    while (parameter->name) {
        double value = values[sample_next_random(seed) % COUNT_OF(values)];
        if (parameter->is_valid(value))
            return value;
    }
    return 0;
}

bool sample_get_contract(uint64_t *seed, size_t index, struct contract *contract)
{
    const struct definition *definition = definition_get(index / 4);

    if (definition)
        *contract = (struct contract){definition, draw_parameter(seed, &definition->parameter),
                                      .is_weighted = index % 2 && !definition->is_unweighted_only,
                                      .is_multi_output = index / 2 % 2};
    return definition != nullptr;
}

void sample_make_positive(struct sample *sample)
{
    for (size_t i = 0; i < sample->row_count * sample->column_count; i++) {
        sample->target[i] = fmax(fabs(sample->target[i]), DBL_TRUE_MIN);
        sample->prediction[i] = fmax(fabs(sample->prediction[i]), DBL_TRUE_MIN);
    }
}
