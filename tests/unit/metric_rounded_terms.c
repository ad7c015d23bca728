/* The scalar reference of the reproducible metrics accepts their scores on extreme inputs, and
 * rejects those of a faulty kernel. */
#include <criterion/criterion.h>
#include <math.h>
#include <string.h>

#include "daemon/numeric/kernel.h"
#include "tests/unit/metric_sample.h"
#include "tests/unit/term_sample.h"

constexpr size_t ROW_COUNT_MAX = 9;

/* Draws rows whose terms are finite. In half of the samples, the targets are a few ulp apart. */
static void draw_rows(uint64_t *seed, struct term_case term, struct sample *sample)
{
    bool has_close_targets = sample_next_random(seed) % 2;

    for (size_t row = 0; row < sample->row_count; row++) {
        double *y = &sample->target[row], *p = &sample->prediction[row], value, unused;
        do {
            sample_draw_term_row(seed, term.power, y, p);
            if (has_close_targets && row > 0) {
                *y = sample_next_random(seed) % 2 ? y[-1] : nextafter(y[-1], 1);
                *p = p[-1];
            }
            active_kernel->compute_terms(term.kind, term.power,
                                         &(struct block){y, p, .row_count = 1}, &value);
        } while (!isfinite(value));
        sample_draw_term_row(seed, 0, &value, &unused);
        sample->weights[row] = fabs(value);
    }
}

static void check_metric(const char *name, struct term_case term)
{
    msgpack_zone *zone = msgpack_zone_new(MSGPACK_ZONE_CHUNK_SIZE);
    double target[ROW_COUNT_MAX], prediction[ROW_COUNT_MAX], weights[ROW_COUNT_MAX];
    struct contract contract;
    size_t scored_count = 0;
    uint64_t seed = 1;

    cr_assert(contract_find(slice_from_string(name), &contract));
    contract.parameter = contract.definition->parameter.name ? term.power : 0;
    for (size_t i = 0; i < 2000; i++) {
        struct sample sample = {1 + i % ROW_COUNT_MAX, 1, target, prediction, weights};
        struct metric_result result;
        struct metric_refusal refusal;

        draw_rows(&seed, term, &sample);
        contract.is_weighted = i % 2;
        struct metric_input input = sample_make_input(&sample, &contract, 0, sample.row_count);
        if (metric_score(&(struct contract_list){1, &contract}, &input, zone, &result, &refusal))
            scored_count++;
        else if (refusal.error.code == ERROR_INTERNAL)
            cr_assert_fail("sample %zu: %s", i, refusal.error.message);
        msgpack_zone_clear(zone);
    }
    cr_expect_geq(scored_count, 200, "%s, power %g: %zu scores", name, term.power, scored_count);
    msgpack_zone_free(zone);
}

Test(metric_rounded_terms, reference_accepts_every_score_of_extreme_rows)
{
    static const char *const names[][2] = {
        [TERM_RELATIVE_ERROR] = {"mape"},
        [TERM_SYMMETRIC_ERROR] = {"smape"},
        [TERM_LOG_ERROR] = {"msle", "rmsle"},
        [TERM_DEVIANCE] = {"tweedie-deviance@0", "d2-tweedie@0"},
    };

    active_kernel = kernel_get_supported(0);
    for (size_t i = 0; i < TERM_CASE_COUNT; i++)
        for (size_t j = 0; j < 2 && names[term_cases[i].kind][j]; j++)
            check_metric(names[term_cases[i].kind][j], term_cases[i]);
}

static void compute_terms_perturbed(enum term_kind kind, double power, const struct block *block,
                                    double terms[])
{
    compute_terms_baseline(kind, power, block, terms);
    terms[0] *= 1 + 1e-6;
}

Test(metric_rounded_terms, perturbed_term_yields_no_score)
{
    static const char *const names[] = {"mape",
                                        "smape",
                                        "msle",
                                        "rmsle",
                                        "poisson-deviance",
                                        "gamma-deviance",
                                        "tweedie-deviance@1.5",
                                        "d2-tweedie@1.5"};
    static const struct kernel kernel = {"perturbed term kernel", sum_with_bounds_baseline,
                                         sum_exactly_baseline, compute_terms_perturbed};
    struct sample sample = {3, 1, (double[]){1, 2, 3}, (double[]){4, 2, 1}, nullptr};
    msgpack_zone *zone = msgpack_zone_new(MSGPACK_ZONE_CHUNK_SIZE);

    active_kernel = &kernel;
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        struct contract contract;
        struct metric_result result;
        struct metric_refusal refusal;

        cr_assert(contract_find(slice_from_string(names[i]), &contract));
        struct metric_input input = sample_make_input(&sample, &contract, 0, sample.row_count);
        cr_assert_not(
            metric_score(&(struct contract_list){1, &contract}, &input, zone, &result, &refusal),
            "%s", names[i]);
        cr_expect(strstr(refusal.error.message, "the reference computed"), "%s: %s", names[i],
                  refusal.error.message);
    }
    msgpack_zone_free(zone);
}
