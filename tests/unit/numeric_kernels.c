/* The sums of every kernel that this CPU supports. */
#include <criterion/criterion.h>

#include "daemon/numeric/kernel.h"
#include "tests/unit/metric_properties.h"
#include "tests/unit/metric_sample.h"

static void expect_on_every_kernel(bool check_property(struct property_run *))
{
    for (size_t i = 0; (active_kernel = kernel_get_supported(i)); i++) {
        struct property_run run = {.seed = i};
        cr_expect(check_property(&run), "%s: %s", active_kernel->name, run.failure.message);
    }
}

Test(numeric_kernels, true_sum_is_within_the_error_bound)
{
    expect_on_every_kernel(check_error_bounds);
}

Test(numeric_kernels, exact_sums_equal_rational_arithmetic)
{
    expect_on_every_kernel(check_exact_sums);
}

Test(numeric_kernels, maximal_digits_overflow_no_total)
{
    expect_on_every_kernel(check_digit_headroom);
}

Test(numeric_kernels, typical_data_has_no_fallback_rows)
{
    msgpack_zone *zone = msgpack_zone_new(MSGPACK_ZONE_CHUNK_SIZE);
    const struct kernel *kernel;
    struct subtotals subtotals;

    for (size_t profile = 0; profile < TYPICAL_PROFILE_COUNT; profile++) {
        struct sample sample =
            sample_make_typical(&typical_profiles[profile], BLOCK_ROWS_MAX, 1, zone);
        for (size_t variant = 0; variant < SUM_VARIANT_COUNT; variant++) {
            enum reduction reduction;
            struct differences rows = sample_select_differences(&sample, variant, &reduction);
            for (size_t i = 0; (kernel = kernel_get_supported(i)); i++)
                cr_expect_eq(kernel->sum_exactly(reduction, &rows, &subtotals), BLOCK_ROWS_MAX,
                             "%s, %s, sum %zu", kernel->name, typical_profiles[profile].name,
                             variant);
        }
    }
    msgpack_zone_free(zone);
}

Test(numeric_kernels, value_below_the_grid_sends_only_its_vector_to_the_fallback)
{
    msgpack_zone *zone = msgpack_zone_new(MSGPACK_ZONE_CHUNK_SIZE);
    struct sample sample = sample_make_typical(&typical_profiles[0], BLOCK_ROWS_MAX, 1, zone);
    struct differences rows = {sample.prediction, sample.target, .row_count = BLOCK_ROWS_MAX};
    const struct kernel *kernel;
    struct subtotals subtotals;

    sample.target[40] = 1e-200;
    for (size_t i = 0; (kernel = kernel_get_supported(i)); i++) {
        kernel->sum_exactly(REDUCE_SUM_SQUARES, &rows, &subtotals);
        cr_expect(subtotals.fallback_count > 0 && subtotals.fallback_count <= 8, "%s",
                  kernel->name);
        cr_expect_eq(subtotals.fallback_rows[0], 40, "%s", kernel->name);
    }
    msgpack_zone_free(zone);
}
