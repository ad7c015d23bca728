/* metric_properties.h: property tests of the active kernel. They use no test framework, so that
 * they also run under an emulator. Each returns false and sets run->failure if it fails. */
#ifndef TESTS_UNIT_METRIC_PROPERTIES_H
#define TESTS_UNIT_METRIC_PROPERTIES_H

#include "schema/error.h"

struct property_run {
    uint64_t seed;
    uint64_t digest; /* Of the bits of every score so far. */
    size_t score_count;
    struct error failure;
};

bool check_error_bounds(struct property_run *run);
bool check_exact_sums(struct property_run *run);
bool check_digit_headroom(struct property_run *run);
bool check_correct_rounding(struct property_run *run);
bool check_order_and_split_invariance(struct property_run *run);
bool check_hard_numbers(struct property_run *run);

#endif
