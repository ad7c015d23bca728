#include "tests/unit/term_sample.h"

#include <float.h>
#include <math.h>
#include <string.h>

#include "daemon/numeric/kernel.h"
#include "schema/slice.h"
#include "tests/unit/metric_sample.h"

const struct term_case term_cases[TERM_CASE_COUNT] = {
    {TERM_RELATIVE_ERROR, 0}, {TERM_SYMMETRIC_ERROR, 0}, {TERM_LOG_ERROR, 0},
    {TERM_DEVIANCE, -1000},   {TERM_DEVIANCE, -7.3},     {TERM_DEVIANCE, -1},
    {TERM_DEVIANCE, -0.1},    {TERM_DEVIANCE, -1e-300},  {TERM_DEVIANCE, 0},
    {TERM_DEVIANCE, 1},       {TERM_DEVIANCE, 1.001},    {TERM_DEVIANCE, 1.3},
    {TERM_DEVIANCE, 1.5},     {TERM_DEVIANCE, 1.999},    {TERM_DEVIANCE, 2},
    {TERM_DEVIANCE, 2.001},   {TERM_DEVIANCE, 2.5},      {TERM_DEVIANCE, 3},
    {TERM_DEVIANCE, 4.1},     {TERM_DEVIANCE, 33.3},     {TERM_DEVIANCE, 1000},
};

static int draw_integer(uint64_t *seed, int minimum, int maximum)
{
    return minimum + (int)(sample_next_random(seed) % (uint64_t)(maximum - minimum + 1));
}

/* A positive value with a random significand and an exponent in [exponent_min, exponent_max]. */
static double draw_magnitude(uint64_t *seed, int exponent_min, int exponent_max)
{
    double significand = 1 + (double)(sample_next_random(seed) >> 12) * 0x1p-52;

    return ldexp(significand, draw_integer(seed, exponent_min, exponent_max));
}

static double draw_value(uint64_t *seed, double power)
{
    static const double boundaries[] = {0,       -0.0,   1, -1, -1 + 0x1p-53, DBL_TRUE_MIN,
                                        DBL_MIN, DBL_MAX};
    /* Near this exponent, value^(2 - power) overflows although the deviance may not. */
    int exponent_limit = (int)fmin(1100 / fmax(fabs(2 - power), 1), 1023);

    switch (draw_integer(seed, 0, 7)) {
    case 0:
        return boundaries[draw_integer(seed, 0, COUNT_OF(boundaries) - 1)];
    case 1:
        return draw_magnitude(seed, -1074, 1023);
    case 2:
        return draw_magnitude(seed, 1019, 1023);
    case 3:
        return draw_magnitude(seed, -1074, -1015);
    case 4:
    case 5:
        return draw_magnitude(seed, -exponent_limit, exponent_limit);
    default:
        return draw_magnitude(seed, -4, 4);
    }
}

void sample_draw_term_row(uint64_t *seed, double power, double *target, double *prediction)
{
    double y = draw_value(seed, power), p = draw_value(seed, power);

    if (draw_integer(seed, 0, 2) > 0) {
        double ratio = 1 + draw_magnitude(seed, draw_integer(seed, 0, 1) ? -54 : -6, 1);
        p = draw_integer(seed, 0, 1) && isfinite(y * ratio) ? y * ratio : y / ratio;
    }
    *target = draw_integer(seed, 0, 7) ? y : -y;
    *prediction = draw_integer(seed, 0, 15) ? p : -p;
}

uint64_t sample_digest_terms(void)
{
    double target[BLOCK_ROWS_MAX], prediction[BLOCK_ROWS_MAX], terms[BLOCK_ROWS_MAX];
    uint64_t seed = 1, digest = 0;

    for (size_t i = 0; i < 16 * TERM_CASE_COUNT; i++) {
        struct term_case term = term_cases[i % TERM_CASE_COUNT];
        struct block block = {target, prediction, .row_count = BLOCK_ROWS_MAX - i % 8};
        for (size_t row = 0; row < block.row_count; row++)
            sample_draw_term_row(&seed, term.power, &target[row], &prediction[row]);
        active_kernel->compute_terms(term.kind, term.power, &block, terms);
        for (size_t row = 0; row < block.row_count; row++) {
            uint64_t bits;
            memcpy(&bits, &terms[row], sizeof bits);
            digest ^= bits;
            digest = sample_next_random(&digest);
        }
    }
    return digest;
}
