/* Refusals, adapters, ids, parts and diagnosis, on small inputs with known results. */
#include <criterion/criterion.h>
#include <math.h>
#include <stdio.h>

#include "daemon/metric/pair_view.h"
#include "tests/unit/metric_oracle.h"

#define LITERAL(type, ...) \
    (const type[])         \
    {                      \
        __VA_ARGS__        \
    }
#define LENGTH(type, ...) (sizeof LITERAL(type, __VA_ARGS__) / sizeof(type))
#define TYPED_VECTOR(dtype, type, ...)         \
    {dtype,                                    \
     {1, {LENGTH(type, __VA_ARGS__)}},         \
     (const char *)LITERAL(type, __VA_ARGS__), \
     sizeof LITERAL(type, __VA_ARGS__)}
#define VECTOR(...) TYPED_VECTOR(DTYPE_FLOAT64, double, __VA_ARGS__)
#define MATRIX(n, d, ...)                        \
    {DTYPE_FLOAT64,                              \
     {2, {n, d}},                                \
     (const char *)LITERAL(double, __VA_ARGS__), \
     sizeof(double) * (n) * (d)}
#define INTEGER_IDS(...) {LENGTH(int64_t, __VA_ARGS__), LITERAL(int64_t, __VA_ARGS__), nullptr}
#define STRING_IDS(a, b) {2, nullptr, LITERAL(struct slice, {a, 1}, {b, 1})}

static msgpack_zone *zone;
static struct metric_result result;
static struct metric_refusal refusal;

static void set_up(void)
{
    struct metric_runtime runtime;

    zone = msgpack_zone_new(MSGPACK_ZONE_CHUNK_SIZE);
    cr_assert(metric_init(nullptr, &runtime, &refusal.error), "%s", refusal.error.message);
}

static void tear_down(void)
{
    msgpack_zone_free(zone);
}

TestSuite(metric_inputs, .init = set_up, .fini = tear_down);

static const struct contract *find_contract(const char *metric)
{
    struct contract *contract = zone_allocate(zone, 1, sizeof *contract);

    cr_assert(contract_find(slice_from_string(metric), contract), "%s", metric);
    return contract;
}

static struct contract_list make_list(const char *metric)
{
    return (struct contract_list){1, find_contract(metric)};
}

static bool try_score(const char *metric, const struct metric_input *input)
{
    struct contract_list list = make_list(metric);

    return metric_score(&list, input, zone, &result, &refusal);
}

static void expect_refusal(enum error_code code, const char *fragment)
{
    cr_expect_eq(refusal.error.code, code, "%s", refusal.error.message);
    cr_expect(strstr(refusal.error.message, fragment), "expected \"%s\" in: %s", fragment,
              refusal.error.message);
}

Test(metric_inputs, refusal_lists_every_error_and_the_required_adapters)
{
    static const char zeros[612 * 8];
    struct metric_input input = {.target = {DTYPE_FLOAT64, {1, {612}}, zeros, sizeof zeros},
                                 .prediction = {DTYPE_FLOAT32, {2, {612, 1}}, zeros, 612 * 4}};

    cr_assert_not(try_score("mse", &input));
    expect_refusal(ERROR_BAD_SHAPE, "float64 (612,) and the prediction is float32 (612, 1)");
    expect_refusal(ERROR_BAD_SHAPE, "374,544 pairs");
    expect_refusal(ERROR_BAD_SHAPE, "not float32");
    cr_expect_str_eq(refusal.error.message + refusal.problem_size,
                     ". To score it, pass --adapt column,widen");

    input.adapt = ADAPTER_COLUMN;
    cr_assert_not(try_score("mse", &input));
    cr_expect_eq(refusal.error.code, ERROR_BAD_DTYPE);
    cr_expect_eq(refusal.needs, ADAPTER_COLUMN | ADAPTER_WIDEN);

    input.adapt = ADAPTERS_ALL;
    cr_assert(try_score("mse", &input));
    cr_expect_eq(result.target_adapters, 0);
    cr_expect_eq(result.prediction_adapters, ADAPTER_COLUMN | ADAPTER_WIDEN);
    cr_expect_eq(result.residual_count, 612);
}

Test(metric_inputs, unadaptable_input_is_refused_with_its_cause)
{
    const struct {
        const char *metric;
        struct metric_input input;
        enum error_code code;
        const char *fragment;
    } cases[] = {
        /* clang-format off */
        {"mse", {VECTOR(1, 2, 3), .prediction = VECTOR(1, NAN, INFINITY)}, ERROR_NOT_FINITE,
         "2 values in the prediction are NaN or infinite, the first at index 1 (nan)"},
        {"mse", {VECTOR(INFINITY), .prediction = VECTOR(INFINITY)}, ERROR_NOT_FINITE, "the target"},
        {"mse", {VECTOR(1, NAN), .prediction = MATRIX(2, 1, 1, 2)}, ERROR_BAD_SHAPE, "NaN"},
        {"mse", {VECTOR(1, 2), .prediction = VECTOR(1)}, ERROR_LENGTH_MISMATCH, "are 2 and 1"},
        {"mse", {MATRIX(1, 2, 1, 2), .prediction = MATRIX(1, 2, 1, 2)}, ERROR_BAD_SHAPE,
         "multi-output-mse"},
        {"mse", {VECTOR(1), TYPED_VECTOR(DTYPE_BOOL, char, 1), .adapt = ADAPTER_WIDEN},
         ERROR_BAD_DTYPE, "bool"},
        {"mse", {VECTOR(1), TYPED_VECTOR(DTYPE_INT64, int64_t, INT64_MAX), .adapt = ADAPTER_WIDEN},
         ERROR_BAD_DTYPE, "not exactly representable"},
        {"mse", {VECTOR(1), .prediction = TYPED_VECTOR(DTYPE_UINT64, uint64_t, UINT64_MAX)},
         ERROR_BAD_DTYPE, "not exactly representable"},
        {"mse", {VECTOR(1), TYPED_VECTOR(DTYPE_FLOAT16, uint16_t, 0xfc00), .adapt = ADAPTER_WIDEN},
         ERROR_NOT_FINITE, "(-inf)"},
        {"mse", {VECTOR(1), VECTOR(1), .weights = VECTOR(1)}, ERROR_BAD_REQUEST, "ignore"},
        {"mse", {VECTOR(1), VECTOR(1), .target_ids = INTEGER_IDS(1)}, ERROR_BAD_REQUEST,
         "only the"},
        {"r2", {VECTOR(4), .prediction = VECTOR(4)}, ERROR_UNDEFINED_SCORE, "constant"},
        {"mae", {VECTOR(-1e308), .prediction = VECTOR(1e308)}, ERROR_SCORE_OVERFLOW, "mae"},
        {"weighted-mse", {VECTOR(1), .prediction = VECTOR(1)}, ERROR_BAD_REQUEST, "needs weights"},
        {"weighted-mse", {VECTOR(1, 2), VECTOR(1, 2), .weights = VECTOR(1, -5e-324)},
         ERROR_BAD_WEIGHTS, "negative, at index 1"},
        {"weighted-mse", {VECTOR(1, 2), VECTOR(1, 2), .weights = VECTOR(0, -0.0)},
         ERROR_BAD_WEIGHTS, "all zero"},
        {"weighted-mse", {VECTOR(1, 2), VECTOR(1, 2), .weights = VECTOR(-1, INFINITY)},
         ERROR_NOT_FINITE, "negative"},
        {"weighted-mse", {VECTOR(1, 2), VECTOR(1, NAN), .weights = VECTOR(1, 0)},
         ERROR_NOT_FINITE, "prediction"},
        {"weighted-mse", {VECTOR(1, 2), VECTOR(1, 2), .weights = VECTOR(1)},
         ERROR_LENGTH_MISMATCH, "one weight"},
        {"multi-output-mse", {MATRIX(1, 2, 1, 2), .prediction = MATRIX(2, 1, 1, 2)},
         ERROR_BAD_SHAPE, "transposed"},
        {"multi-output-mse", {MATRIX(2, 2, 1, 2, 3, NAN), .prediction = MATRIX(2, 2, 1, 2, 3, 4)},
         ERROR_NOT_FINITE, "index 1, column 1"},
        {"multi-output-mse", {MATRIX(2, 0, 0), .prediction = MATRIX(2, 0, 0)}, ERROR_EMPTY,
         "no outputs"},
        {"multi-output-mse",
         {MATRIX(0, OUTPUTS_MAX + 1, 0), .prediction = MATRIX(0, OUTPUTS_MAX + 1, 0)},
         ERROR_EMPTY, "at most 65,536"},
        /* clang-format on */
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        cr_assert_not(try_score(cases[i].metric, &cases[i].input), "case %zu", i);
        expect_refusal(cases[i].code, cases[i].fragment);
        cr_expect_eq(refusal.needs, 0, "case %zu", i);
        cr_expect_eq(refusal.problem_size, strlen(refusal.error.message));
    }
}

Test(metric_inputs, widen_preserves_values)
{
    const struct {
        struct array narrow, wide;
    } cases[] = {
        {TYPED_VECTOR(DTYPE_FLOAT32, float, 0.1F, -0x1p-149F), VECTOR(0.1F, -0x1p-149)},
        {TYPED_VECTOR(DTYPE_FLOAT16, uint16_t, 0x3c00, 0xfbff, 1, 0),
         VECTOR(1, -65504, 0x1p-24, 0)},
        {TYPED_VECTOR(DTYPE_BFLOAT16, uint16_t, 0x3fc0, 0x8001), VECTOR(1.5, -0x1p-133)},
        {TYPED_VECTOR(DTYPE_INT8, int8_t, -128, 127), VECTOR(-128, 127)},
        {TYPED_VECTOR(DTYPE_INT16, int16_t, -32768, 7), VECTOR(-32768, 7)},
        {TYPED_VECTOR(DTYPE_INT32, int32_t, INT32_MIN, INT32_MAX), VECTOR(-0x1p31, 0x1p31 - 1)},
        {TYPED_VECTOR(DTYPE_INT64, int64_t, INT64_MIN, 1L << 60), VECTOR(-0x1p63, 0x1p60)},
        {TYPED_VECTOR(DTYPE_UINT8, uint8_t, 255, 0), VECTOR(255, 0)},
        {TYPED_VECTOR(DTYPE_UINT16, uint16_t, 65535, 1), VECTOR(65535, 1)},
        {TYPED_VECTOR(DTYPE_UINT32, uint32_t, UINT32_MAX, 1), VECTOR(0x1p32 - 1, 1)},
        {TYPED_VECTOR(DTYPE_UINT64, uint64_t, 3UL << 62, 1), VECTOR(0x3p62, 1)},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        cr_assert(try_score(
            "mae", &(struct metric_input){cases[i].wide, cases[i].narrow, .adapt = ADAPTER_WIDEN}));
        cr_expect(result.scores[0].score == 0, "%s", dtype_get_name(cases[i].narrow.dtype));
    }
}

Test(metric_inputs, mismatched_ids_are_refused_even_with_align)
{
    const struct {
        struct ids targets, predictions;
        const char *fragment;
    } cases[] = {
        {INTEGER_IDS(7, 7), INTEGER_IDS(7, 7), "id 7 is at index 0 and again at 1"},
        {INTEGER_IDS(7, 7), INTEGER_IDS(7, 8), "the target's id 7 is at index 0 and again at 1"},
        {INTEGER_IDS(7, 8), INTEGER_IDS(8, 8),
         "the prediction's id 8 is at index 0 and again at 1"},
        {INTEGER_IDS(7, 8), INTEGER_IDS(9, 7),
         "lack 1 of the target's ids, the first being 8 at index 1"},
        {INTEGER_IDS(7, 8), INTEGER_IDS(8, 9),
         "lack 1 of the target's ids, the first being 7 at index 0"},
        {INTEGER_IDS(7, 800), INTEGER_IDS(900, 7), "the first being 800 at index 1"},
        {INTEGER_IDS(INT64_MIN, INT64_MAX), INTEGER_IDS(INT64_MAX, INT64_MAX - 1),
         "being -9223372036854775808"},
        {INTEGER_IDS(7, 8), INTEGER_IDS(7), "2 rows but 1 ids"},
        {INTEGER_IDS(7, 8), STRING_IDS("7", "8"),
         "integers, such as 7, and the prediction's are strings"},
        {STRING_IDS("a", "\x1b"), STRING_IDS("a", "\xff"), "\"\\x1b\" at index 1"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        cr_assert_not(
            try_score("mse", &(struct metric_input){VECTOR(1, 2), VECTOR(1, 2),
                                                    .target_ids = cases[i].targets,
                                                    cases[i].predictions, .adapt = ADAPTER_ALIGN}));
        expect_refusal(ERROR_ID_MISMATCH, cases[i].fragment);
        cr_expect_eq(refusal.needs, 0);
    }
}

Test(metric_inputs, align_matches_rows_by_id_only_if_requested)
{
    constexpr size_t ROW_COUNT = 5000;
    constexpr size_t STRIDE = 1237; /* Coprime to ROW_COUNT, so it generates a permutation. */
    static double target[ROW_COUNT], prediction[ROW_COUNT], weights[ROW_COUNT];
    static struct slice target_ids[ROW_COUNT], prediction_ids[ROW_COUNT];
    static char names[ROW_COUNT][24];

    for (size_t row = 0; row < ROW_COUNT; row++) {
        size_t index = row * STRIDE % ROW_COUNT;
        snprintf(names[row], sizeof names[row], "%.*s%zu", (int)(row % 13), "observation-", row);
        target_ids[row] = prediction_ids[index] = slice_from_string(names[row]);
        target[row] = (double)row;
        prediction[index] = (double)(row + 2 + row % 2);
        weights[row] = (double)(row % 2);
    }
    struct sample sample = {ROW_COUNT, 1, target, prediction, weights};
    struct metric_input input =
        sample_make_input(&sample, find_contract("weighted-mse"), 0, ROW_COUNT);
    input.target_ids = (struct ids){ROW_COUNT, nullptr, target_ids};
    input.prediction_ids = (struct ids){ROW_COUNT, nullptr, prediction_ids};

    cr_assert_not(try_score("weighted-mse", &input));
    expect_refusal(ERROR_ID_MISMATCH, "in another order, first at index 1");
    cr_expect_eq(refusal.needs, ADAPTER_ALIGN);

    input.adapt = ADAPTER_ALIGN;
    cr_assert(try_score("weighted-mse", &input));
    cr_expect(result.scores[0].score == 9);
    cr_expect(result.ids_checked && result.prediction_adapters == ADAPTER_ALIGN);
}

/* pages_allocate reuses the memory of an index this large for the next request. */
Test(metric_inputs, reused_index_memory_has_no_stale_entries)
{
    constexpr size_t ROW_COUNT = 200'000;
    static double target[ROW_COUNT], prediction[ROW_COUNT];
    static int64_t target_ids[ROW_COUNT], prediction_ids[ROW_COUNT];
    struct sample sample = {ROW_COUNT, 1, target, prediction, target};
    struct metric_input input = sample_make_input(&sample, find_contract("mse"), 0, ROW_COUNT);

    input.target_ids = (struct ids){ROW_COUNT, target_ids, nullptr};
    input.prediction_ids = (struct ids){ROW_COUNT, prediction_ids, nullptr};
    input.adapt = ADAPTER_ALIGN;
    for (size_t shift = 0; shift < 4; shift++) {
        int64_t spacing = shift < 2 ? 8 : 9; /* Direct-address table, then hash table. */
        for (size_t row = 0; row < ROW_COUNT; row++) {
            size_t index = (row + shift + 1) % ROW_COUNT;
            target_ids[row] = prediction_ids[index] = (int64_t)row * spacing - 5;
            target[row] = (double)row;
            prediction[index] = (double)row + 3;
        }
        cr_assert(try_score("mse", &input), "%s", refusal.error.message);
        cr_expect(result.scores[0].score == 9);
    }
}

static struct metric_part make_part(struct contract_list list, struct metric_input input)
{
    input.prediction_ids = input.target_ids;
    cr_assert(metric_sum_part(&list, &input, zone, &result, &refusal), "%s", refusal.error.message);
    return (struct metric_part){result.sums, input.target_ids};
}

static bool try_merge(const char *metric, struct metric_part a, struct metric_part b, uint64_t n)
{
    struct contract_list list = make_list(metric);

    return metric_merge(&list, (struct metric_part[]){a, b}, 2, n, zone, &result, &refusal);
}

Test(metric_inputs, parts_merge_under_any_of_their_metrics)
{
    struct contract contracts[] = {*find_contract("mse"), *find_contract("mae"),
                                   *find_contract("r2")};
    struct contract_list list = {COUNT_OF(contracts), contracts};
    struct metric_part a =
        make_part(list, (struct metric_input){VECTOR(0), .prediction = VECTOR(1)});
    struct metric_part b =
        make_part(list, (struct metric_input){VECTOR(2), .prediction = VECTOR(9)});

    cr_expect(try_merge("mse", a, b, 2) && result.scores[0].score == 25);
    cr_expect(try_merge("rmse", a, b, 2) && result.scores[0].score == 5);
    cr_expect(try_merge("mae", a, b, 2) && result.scores[0].score == 4);
    cr_expect(try_merge("r2", a, b, 2) && result.scores[0].score == -24);
    cr_expect_not(try_merge("weighted-mse", a, b, 2));
    expect_refusal(ERROR_BAD_REQUEST, "not computed for weighted-mse");
    cr_expect_not(try_merge("multi-output-mse", a, b, 2));
    expect_refusal(ERROR_BAD_REQUEST, "not computed for multi-output-mse");
    cr_expect_not(try_merge("mse", a, b, 3));
    expect_refusal(ERROR_LENGTH_MISMATCH, "2 rows, but n is 3");
}

Test(metric_inputs, merge_rejects_duplicate_and_missing_ids)
{
    struct metric_input first = {VECTOR(0, 0), VECTOR(1, 1), .target_ids = INTEGER_IDS(0, 2)};
    struct metric_input padded = {VECTOR(0, 0), VECTOR(1, 1), .target_ids = INTEGER_IDS(1, 0)};
    struct metric_part a = make_part(make_list("mse"), first),
                       b = make_part(make_list("mse"), padded);

    cr_expect_not(try_merge("mse", a, b, 4));
    expect_refusal(ERROR_ID_MISMATCH, "id 0 is in part 0 and again in part 1");
    b.ids = (struct ids){};
    cr_expect_not(try_merge("mse", a, b, 4));
    expect_refusal(ERROR_ID_MISMATCH, "part 1 has none");
    b.ids = (struct ids)INTEGER_IDS(1);
    cr_expect_not(try_merge("mse", a, b, 4));
    expect_refusal(ERROR_BAD_REQUEST, "4 rows but 3 ids");
    b.ids = (struct ids)INTEGER_IDS(1, 3);
    cr_expect(try_merge("mse", a, b, 4) && result.ids_checked);
}

Test(metric_inputs, corrupt_sums_are_refused_or_yield_a_score_in_range)
{
    struct contract contracts[] = {*find_contract("r2"), *find_contract("weighted-mse")};
    struct contract_list list = {COUNT_OF(contracts), contracts};
    struct metric_part valid = make_part(
        list, (struct metric_input){VECTOR(0.1, -7), VECTOR(3, 1e9), .weights = VECTOR(1, 2)});
    size_t size = valid.sums.size;
    char *bytes = zone_allocate(zone, size + 1, 1);

    memcpy(bytes, valid.sums.bytes, size + 1);
    for (size_t tested_size = 0; tested_size <= size + 1; tested_size++)
        cr_expect_eq(try_merge("r2", valid, (struct metric_part){.sums = {bytes, tested_size}}, 4),
                     tested_size == size);
    for (size_t bit = 0; bit < size * 8; bit++) {
        bytes[bit / 8] = (char)(bytes[bit / 8] ^ 1 << bit % 8);
        struct metric_part corrupt = {.sums = {bytes, size}};
        cr_expect(!try_merge("r2", valid, corrupt, 4) || result.scores[0].score <= 1);
        cr_expect(!try_merge("weighted-mse", valid, corrupt, 4) || result.scores[0].score >= 0);
        bytes[bit / 8] = valid.sums.bytes[bit / 8];
    }
}

Test(metric_inputs, all_pairs_is_the_score_of_every_prediction_against_every_target)
{
    static const char *const metrics[] = {"mse",     "rmse",       "mae",
                                          "bias",    "max-error",  "pinball@0.1",
                                          "huber@1", "huber@1e-9", "explained-variance",
                                          "pearson", "concordance"};
    struct metric_input small_input = {VECTOR(1, 2, 3), MATRIX(3, 1, 1, 2, 3),
                                       .adapt = ADAPTER_COLUMN};
    uint64_t seed = 3;
    double value = 0;

    for (size_t round = 0; round < 50 * COUNT_OF(metrics); round++) {
        const struct contract *contract = find_contract(metrics[round % COUNT_OF(metrics)]);
        size_t n = 1 + round % 13;
        struct sample sample = sample_make_random(&seed, n, 1, zone);
        struct sample all_pairs = sample_make_random(&seed, n * n, 1, zone);
        for (size_t i = 0; i < n * n; i++) {
            all_pairs.target[i] = sample.target[i % n];
            all_pairs.prediction[i] = sample.prediction[i / n];
        }
        struct metric_input input = sample_make_input(&sample, contract, 0, n);
        struct pair_view pair = {&input.target, &input.prediction, .row_count = n,
                                 .column_count = 1};
        cr_assert(compute_all_pairs_score(contract, &pair, &value));
        enum error_code code = isnan(value)   ? ERROR_UNDEFINED_SCORE
                               : isinf(value) ? ERROR_SCORE_OVERFLOW
                                              : ERROR_NONE;
        cr_expect(oracle_is_result_correct(&all_pairs, contract, code,
                                           &(struct metric_score){.score = value}),
                  "round %zu: incorrect result %a", round, value);
    }
    cr_expect(metric_compute_all_pairs(find_contract("r2"), &small_input, zone, &value) &&
              value == 1 - 12 / 2.0);
    cr_expect(metric_compute_all_pairs(find_contract("wmape"), &small_input, zone, &value) &&
              value == 8 / 6.0);
    small_input.adapt = 0;
    cr_expect_not(metric_compute_all_pairs(find_contract("mse"), &small_input, zone, &value));
}

Test(metric_inputs, diagnosis_returns_the_residual_matrix_and_both_gradients)
{
    struct metric_input input = {VECTOR(1, 3), .prediction = MATRIX(2, 1, 1, 4)};
    struct diagnosis diagnosis;

    cr_assert(metric_diagnose(&input, zone, &diagnosis, &refusal.error));
    cr_expect(diagnosis.is_refused && diagnosis.refusal.needs == ADAPTER_COLUMN);
    cr_expect(shape_equals(&diagnosis.broadcast_shape, &(struct shape){2, {2, 2}}));
    cr_expect(diagnosis.paired == 0.5 && diagnosis.all_pairs == 3.5);
    cr_expect_arr_eq(diagnosis.residuals, (LITERAL(double, 0, -2, 3, 1)), 4 * sizeof(double));
    cr_expect(diagnosis.paired_gradient[0] == 0 && diagnosis.paired_gradient[1] == 1);
    cr_expect(diagnosis.all_pairs_gradient[0] == -1 && diagnosis.all_pairs_gradient[1] == 2);
}

Test(metric_inputs, diagnosis_reports_finding_codes)
{
    const struct {
        struct metric_input input;
        bool has_values;
        const char *findings;
    } cases[] = {
        /* clang-format off */
        {{VECTOR(1, 2), .prediction = VECTOR(1, 3)}, true, ""},
        {{VECTOR(1, 2), .prediction = VECTOR(1, NAN)}, false, ""},
        {{VECTOR(1, 2), .prediction = VECTOR(1)}, false, "broadcasts "},
        {{VECTOR(1), .prediction = MATRIX(1, 1, 2)}, true, "single_observation "},
        {{VECTOR(5, 5), .prediction = MATRIX(2, 1, 5, 6)}, true, "broadcasts constant_target "},
        {{VECTOR(1, 3), .prediction = VECTOR(2, 2)}, true, "values_agree collapsed_predictions "},
        {{VECTOR(1, 3), .prediction = VECTOR(2, 2.01)}, true, "collapsed_predictions "},
        {{VECTOR(1, 3), VECTOR(3, 1), .target_ids = INTEGER_IDS(1, 2), INTEGER_IDS(2, 1)}, true,
         "rows_reordered "},
        {{VECTOR(1, 3), VECTOR(3, 1), .target_ids = INTEGER_IDS(1, 2), INTEGER_IDS(2, 3)}, true,
         "ids_differ "},
        /* clang-format on */
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct diagnosis diagnosis;
        struct error codes = {};
        cr_assert(metric_diagnose(&cases[i].input, zone, &diagnosis, &refusal.error));
        for (size_t j = 0; j < diagnosis.finding_count; j++)
            error_append(&codes, "%s ", diagnosis.findings[j].code);
        cr_expect_str_eq(codes.message, cases[i].findings, "case %zu: %s", i, codes.message);
        cr_expect_eq(diagnosis.has_values, cases[i].has_values, "case %zu", i);
    }
}
