/* Runs the property tests on the baseline kernel, and prints a digest of all the scores,
 * which `make test-aarch64` compares between two architectures. */
#include <inttypes.h>
#include <stdio.h>

#include "daemon/metric/metric.h"
#include "tests/unit/metric_properties.h"
#include "tests/unit/term_sample.h"

int main(void)
{
    struct property_run run = {.seed = 1};
    struct metric_runtime runtime;

    if (!metric_init("baseline", &runtime, &run.failure) || !check_error_bounds(&run) ||
        !check_exact_sums(&run) || !check_digit_headroom(&run) || !check_correct_rounding(&run) ||
        !check_order_and_split_invariance(&run) || !check_hard_numbers(&run)) {
        fprintf(stderr, "%s\n", run.failure.message);
        return 1;
    }
    printf("%zu controls, %zu scores, digest %016" PRIx64 ", term digest %016" PRIx64 "\n",
           runtime.controls_passed, run.score_count, run.digest, sample_digest_terms());
    return 0;
}
