/* Scores and their verification, on every kernel that this CPU supports. */
#include <criterion/criterion.h>
#include <math.h>

#include "daemon/metric/controls.h"
#include "daemon/metric/evaluation.h"
#include "daemon/numeric/kernel.h"
#include "tests/unit/metric_oracle.h"
#include "tests/unit/metric_properties.h"

constexpr size_t VALUE_COUNT = 3000;

static msgpack_zone *zone;

static void set_up(void)
{
    zone = msgpack_zone_new(MSGPACK_ZONE_CHUNK_SIZE);
}

static void tear_down(void)
{
    msgpack_zone_free(zone);
}

TestSuite(metric_scores, .init = set_up, .fini = tear_down);

static void select_kernel(const char *name)
{
    struct metric_runtime runtime;
    struct error error;

    cr_assert(metric_init(name, &runtime, &error), "%s", error.message);
}

static void expect_on_every_kernel(bool check_property(struct property_run *))
{
    for (size_t i = 0; metric_get_kernel_name(i); i++) {
        struct property_run run = {.seed = i};
        select_kernel(metric_get_kernel_name(i));
        cr_expect(check_property(&run), "%s: %s", metric_get_kernel_name(i), run.failure.message);
    }
}

Test(metric_scores, every_contract_is_correctly_rounded)
{
    expect_on_every_kernel(check_correct_rounding);
}

Test(metric_scores, scores_are_invariant_under_shuffles_and_splits)
{
    expect_on_every_kernel(check_order_and_split_invariance);
}

Test(metric_scores, ties_overflow_and_underflow_are_exact)
{
    expect_on_every_kernel(check_hard_numbers);
}

Test(metric_scores, unknown_kernel_error_lists_the_supported_kernels)
{
    struct metric_runtime runtime;
    struct error error;

    cr_assert_not(metric_init("mmx", &runtime, &error));
    cr_expect(strstr(error.message, "baseline"), "%s", error.message);
}

static struct sample make_sample(const struct typical_profile *profile,
                                 const struct contract *contract)
{
    size_t column_count = contract->is_multi_output ? 3 : 1;

    return sample_make_typical(profile, VALUE_COUNT / column_count, column_count, zone);
}

static bool needs_exact_pass(const struct typical_profile *profile, const struct contract *contract)
{
    struct sample sample = make_sample(profile, contract);
    struct metric_input input = sample_make_input(&sample, contract, 0, sample.row_count);
    struct pair_view pair = {
        .target = &input.target,
        .prediction = &input.prediction,
        .weights = contract->is_weighted ? &input.weights : nullptr,
        .row_count = sample.row_count,
        .column_count = sample.column_count,
        .is_multi_output = contract->is_multi_output,
    };
    struct plan *plan = plan_create(&(struct contract_list){1, contract}, pair.column_count, zone);
    struct error error;

    cr_assert(plan && plan_evaluate(plan, &pair, &error));
    return plan->exact_sums != nullptr;
}

Test(metric_scores, typical_data_needs_no_exact_pass)
{
    struct contract contract;
    uint64_t seed = 0;

    select_kernel(nullptr);
    for (size_t i = 0; sample_get_contract(&seed, i, &contract); i++) {
        if (!oracle_has_formula(&contract))
            continue;
        contract.parameter = contract.definition->parameter.name ? 0.3 : 0;
        for (size_t j = 0; j < TYPICAL_PROFILE_COUNT; j++)
            cr_expect_not(needs_exact_pass(&typical_profiles[j], &contract), "%s, %s",
                          typical_profiles[j].name, contract_format_name(&contract).text);
    }
}

static void expect_invalid_values_refused(const struct contract *contract, bool is_part)
{
    struct contract_list list = {1, contract};
    struct sample sample = make_sample(&typical_profiles[0], contract);
    struct metric_input input = sample_make_input(&sample, contract, 0, sample.row_count - 1);
    auto evaluate = is_part ? metric_sum_part : metric_score;
    const struct {
        double *values, invalid_value;
        enum error_code code;
    } cases[] = {
        {sample.target, NAN, ERROR_NOT_FINITE},
        {sample.prediction, -INFINITY, ERROR_NOT_FINITE},
        {sample.weights, INFINITY, ERROR_NOT_FINITE},
        {sample.weights, -1, ERROR_BAD_WEIGHTS},
        {sample.weights, -0x1p-1074, ERROR_BAD_WEIGHTS},
    };
    size_t indexes[] = {0, 7, sample.row_count / 2, sample.row_count - 2};
    size_t case_count = contract->is_weighted ? COUNT_OF(cases) : 2;

    for (size_t i = 0; i < case_count * COUNT_OF(indexes); i++) {
        size_t case_index = i / COUNT_OF(indexes);
        double *value = &cases[case_index].values[indexes[i % COUNT_OF(indexes)]];
        double original = *value;
        struct metric_refusal refusal;
        struct metric_result result;

        *value = cases[case_index].invalid_value;
        cr_assert_not(evaluate(&list, &input, zone, &result, &refusal), "%s, case %zu",
                      contract_format_name(contract).text, case_index);
        cr_expect_eq(refusal.error.code, cases[case_index].code, "%s", refusal.error.message);
        *value = original;
    }
}

Test(metric_scores, one_invalid_value_is_refused_at_any_index)
{
    struct contract contract;
    uint64_t seed = 0;

    for (size_t kernel = 0; metric_get_kernel_name(kernel); kernel++) {
        select_kernel(metric_get_kernel_name(kernel));
        for (size_t i = 0; sample_get_contract(&seed, i, &contract); i++) {
            expect_invalid_values_refused(&contract, false);
            if (contract_is_mergeable(&contract))
                expect_invalid_values_refused(&contract, true);
        }
    }
}

static size_t sum_with_bounds_perturbed(enum reduction reduction, const struct differences *rows,
                                        struct ball *ball)
{
    size_t summed_count = sum_with_bounds_baseline(reduction, rows, ball);

    if (rows->subtrahend)
        ball->high *= 1 + 1e-7;
    return summed_count;
}

static size_t sum_exactly_perturbed(enum reduction reduction, const struct differences *rows,
                                    struct subtotals *subtotals)
{
    size_t summed_count = sum_exactly_baseline(reduction, rows, subtotals);

    if (rows->subtrahend && subtotals->value_count > 0)
        subtotals->values[0] *= 1 + 1e-7;
    return summed_count;
}

static size_t sum_with_bounds_truncated(enum reduction reduction, const struct differences *rows,
                                        struct ball *ball)
{
    struct differences truncated = *rows;

    truncated.row_count--;
    return sum_with_bounds_baseline(reduction, &truncated, ball);
}

static size_t sum_exactly_truncated(enum reduction reduction, const struct differences *rows,
                                    struct subtotals *subtotals)
{
    struct differences truncated = *rows;

    truncated.row_count--;
    return sum_exactly_baseline(reduction, &truncated, subtotals);
}

Test(metric_scores, faulty_kernel_yields_no_score_and_fails_the_controls)
{
    static const struct {
        struct kernel kernel;
        bool is_part;
        const char *fragment;
    } cases[] = {
        /* clang-format off */
        {{"perturbed ball kernel", sum_with_bounds_perturbed, sum_exactly_baseline,
          compute_terms_baseline},
         false, "the reference computed"},
        {{"truncated ball kernel", sum_with_bounds_truncated, sum_exactly_baseline,
          compute_terms_baseline},
         false, "counted"},
        {{"perturbed exact kernel", sum_with_bounds_baseline, sum_exactly_perturbed,
          compute_terms_baseline},
         true, "the reference computed"},
        {{"truncated exact kernel", sum_with_bounds_baseline, sum_exactly_truncated,
          compute_terms_baseline},
         true, "counted"},
        /* clang-format on */
    };

    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        auto evaluate = cases[i].is_part ? metric_sum_part : metric_score;
        struct metric_refusal refusal;
        struct metric_result result;
        struct contract contract;
        uint64_t seed = 0;
        size_t passed_count;

        active_kernel = &cases[i].kernel;
        for (size_t j = 0; sample_get_contract(&seed, j, &contract); j++) {
            /* A maximum uses only the ball kernel. */
            if (!oracle_has_formula(&contract) ||
                (cases[i].is_part &&
                 contract.definition->statistics[0]->reduction == REDUCE_MAXIMUM))
                continue;
            struct sample sample = make_sample(&typical_profiles[0], &contract);
            struct metric_input input = sample_make_input(&sample, &contract, 0, sample.row_count);

            contract.parameter = contract.definition->parameter.name ? 0.3 : 0;
            cr_assert_not(
                evaluate(&(struct contract_list){1, &contract}, &input, zone, &result, &refusal),
                "%s, %s", active_kernel->name, contract_format_name(&contract).text);
            cr_expect_eq(refusal.error.code, ERROR_INTERNAL);
            cr_expect(strstr(refusal.error.message, cases[i].fragment), "%s",
                      refusal.error.message);
        }
        cr_expect_not(controls_run_all(&passed_count, &refusal.error), "%s", active_kernel->name);
    }
}
