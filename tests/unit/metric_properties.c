#include "tests/unit/metric_properties.h"

#include <inttypes.h>
#include <jansson.h>
#include <math.h>

#include "daemon/numeric/accumulator.h"
#include "daemon/numeric/kernel.h"
#include "tests/unit/metric_oracle.h"

constexpr size_t PARTS_MAX = 8;

struct observed_result {
    enum error_code code;
    struct metric_score score;
};

/* Usually near the SIMD vector widths, and occasionally near a block boundary. */
static size_t draw_row_count(uint64_t *seed)
{
    uint64_t choice = sample_next_random(seed) % 48, random = sample_next_random(seed);

    if (choice < 2)
        return (choice + 1) * BLOCK_ROWS_MAX - 9 + random % 19;
    return 1 + random % (choice < 16 ? 4 : 35);
}

static struct sample draw_sample(uint64_t *seed, const struct contract *contract,
                                 msgpack_zone *zone)
{
    size_t row_count = draw_row_count(seed), column_count_max = row_count > 100 ? 3 : 35;
    struct sample sample = sample_make_random(
        seed, row_count,
        contract->is_multi_output ? 1 + sample_next_random(seed) % column_count_max : 1, zone);

    if (contract->definition->check_domain && sample_next_random(seed) % 8)
        sample_make_positive(&sample);
    return sample;
}

static struct observed_result score_sample(struct property_run *run, const struct sample *sample,
                                           const struct contract *contract, msgpack_zone *zone)
{
    struct metric_input input = sample_make_input(sample, contract, 0, sample->row_count);
    struct metric_refusal refusal;
    struct metric_result result;
    uint64_t bits;

    if (!metric_score(&(struct contract_list){1, contract}, &input, zone, &result, &refusal))
        return (struct observed_result){.code = refusal.error.code};
    memcpy(&bits, &result.scores[0].score, sizeof bits);
    run->digest ^= bits;
    run->digest = sample_next_random(&run->digest);
    run->score_count++;
    return (struct observed_result){.score = result.scores[0]};
}

/* Calls `check` `round_count` times per contract. A failure reports its seed. */
static bool repeat_check(struct property_run *run, int round_count,
                         bool check(struct property_run *, const struct contract *, msgpack_zone *))
{
    msgpack_zone *zone = msgpack_zone_new(MSGPACK_ZONE_CHUNK_SIZE);
    bool ok = true;

    for (int round = 0; ok && round < round_count; round++) {
        struct contract contract;
        for (size_t i = 0; ok && sample_get_contract(&run->seed, i, &contract); i++) {
            uint64_t seed = run->seed;
            ok = check(run, &contract, zone);
            if (!ok)
                error_prefix(&run->failure, "%s, seed %" PRIu64,
                             contract_format_name(&contract).text, seed);
            msgpack_zone_clear(zone);
        }
    }
    msgpack_zone_free(zone);
    return ok;
}

static bool ball_contains(struct ball ball, const mpq_t expected)
{
    mpq_t distance, operand;

    mpq_inits(distance, operand, nullptr);
    mpq_set_d(operand, ball.high);
    mpq_sub(distance, expected, operand);
    mpq_set_d(operand, ball.low);
    mpq_sub(distance, distance, operand);
    mpq_abs(distance, distance);
    mpq_set_d(operand, ball.radius);
    bool is_inside = mpq_cmp(distance, operand) <= 0;
    mpq_clears(distance, operand, nullptr);
    return is_inside;
}

static struct sample draw_block_sample(uint64_t *seed, msgpack_zone *zone)
{
    size_t row_count = draw_row_count(seed);

    return sample_make_random(seed, row_count < BLOCK_ROWS_MAX ? row_count : BLOCK_ROWS_MAX, 1,
                              zone);
}

static bool check_random_block_bounds(struct property_run *run, const struct contract *,
                                      msgpack_zone *zone)
{
    struct sample sample = draw_block_sample(&run->seed, zone);
    bool ok = true;
    mpq_t expected;

    mpq_init(expected);
    for (size_t variant = 0; ok && variant < SUM_VARIANT_COUNT; variant++) {
        enum reduction reduction;
        struct differences rows = sample_select_differences(&sample, variant, &reduction);
        struct ball ball;

        size_t count = active_kernel->sum_with_bounds(reduction, &rows, &ball);
        oracle_reduce(expected, reduction, &rows);
        ok = (count == sample.row_count &&
              (!isfinite(ball.high + ball.low + ball.radius) || ball_contains(ball, expected))) ||
             fail(&run->failure, ERROR_INTERNAL, "sum %zu of %zu rows is not within %a of %a + %a",
                  variant, count, ball.radius, ball.high, ball.low);
    }
    mpq_clear(expected);
    return ok;
}

bool check_error_bounds(struct property_run *run)
{
    return repeat_check(run, 4, check_random_block_bounds);
}

/* Adds the block `repeat_count` times, so that the accumulator's bins can reach their limit. */
static bool check_sample_sums(struct property_run *run, const struct sample *sample,
                              unsigned repeat_count)
{
    struct accumulator accumulator;
    bool ok = true;
    mpq_t expected, total;

    mpq_inits(expected, total, nullptr);
    for (size_t variant = 0; ok && variant < SUM_VARIANT_COUNT; variant++) {
        enum reduction reduction;
        struct differences rows = sample_select_differences(sample, variant, &reduction);
        size_t count = 0;

        mpq_set_ui(total, 0, 1);
        accumulator_init(&accumulator, total);
        for (unsigned i = 0; i < repeat_count; i++)
            count += accumulator_add_block(&accumulator, reduction, &rows);
        accumulator_flush(&accumulator);
        mpz_mul_ui(mpq_denref(total), mpq_denref(total), repeat_count);
        mpq_canonicalize(total);
        oracle_reduce(expected, reduction, &rows);
        ok = (count == repeat_count * sample->row_count && mpq_equal(total, expected)) ||
             fail(&run->failure, ERROR_INTERNAL, "sum %zu of %zu rows differs from the exact sum",
                  variant, sample->row_count);
    }
    mpq_clears(expected, total, nullptr);
    return ok;
}

static bool check_random_block_sums(struct property_run *run, const struct contract *,
                                    msgpack_zone *zone)
{
    struct sample sample = draw_block_sample(&run->seed, zone);

    return check_sample_sums(run, &sample, 1);
}

bool check_exact_sums(struct property_run *run)
{
    return repeat_check(run, 8, check_random_block_sums);
}

/* Each block repeats one row, so that no error cancels and every total is maximal. The residual's
 * bits are all ones, or make each digit nearly half the radix, or extend to the grid's last bit. */
bool check_digit_headroom(struct property_run *run)
{
    static const struct {
        double target, prediction;
    } cases[] = {
        {0, 0x1.fffffffffffffp0},
        {-0x1.ffffffcp-54, 0x1.ffffffffff7ffp0},
        {0x1.ffffffcp-54, 0x1.fffffffffe801p0},
        {0x1.fffffffffffffp0, 0x1.fffffffffffffp-30},
        {0x1.fffffffffffffp-31, 0x1.fffffffffffffp0},
        {0x1p-82, 1},
        {0x1p-83, 1},
    };
    static const int exponents[] = {0, 7, 249, 250, 345, 1023, -251, -252, -290};
    static double target[BLOCK_ROWS_MAX], prediction[BLOCK_ROWS_MAX], weights[BLOCK_ROWS_MAX];
    struct sample sample = {BLOCK_ROWS_MAX, 1, target, prediction, weights};

    for (size_t i = 0; i < COUNT_OF(cases) * COUNT_OF(exponents); i++) {
        int exponent = exponents[i / COUNT_OF(cases)];
        for (size_t row = 0; row < BLOCK_ROWS_MAX; row++) {
            target[row] = ldexp(cases[i % COUNT_OF(cases)].target, exponent);
            weights[row] = prediction[row] = ldexp(cases[i % COUNT_OF(cases)].prediction, exponent);
        }
        if (!check_sample_sums(run, &sample, 20)) {
            error_prefix(&run->failure, "prediction %a, target %a", prediction[0], target[0]);
            return false;
        }
    }
    return true;
}

static bool check_random_sample_rounding(struct property_run *run, const struct contract *contract,
                                         msgpack_zone *zone)
{
    struct sample sample = draw_sample(&run->seed, contract, zone);
    struct observed_result actual = score_sample(run, &sample, contract, zone);

    if (!actual.code &&
        actual.score.output_count != (contract->is_multi_output ? sample.column_count : 0))
        return fail(&run->failure, ERROR_INTERNAL, "unexpected output count %zu",
                    actual.score.output_count);

    /* Without an oracle, the result must still pass the daemon's scalar reference. */
    bool is_correct = oracle_has_formula(contract)
                          ? oracle_is_result_correct(&sample, contract, actual.code, &actual.score)
                          : actual.code != ERROR_INTERNAL;
    return is_correct ||
           fail(&run->failure, ERROR_INTERNAL, "%zu rows: incorrect result %a %s", sample.row_count,
                actual.score.score, error_code_get_name(actual.code));
}

bool check_correct_rounding(struct property_run *run)
{
    return repeat_check(run, 60, check_random_sample_rounding);
}

static bool have_same_bits(const double *a, const double *b, size_t count)
{
    return count == 0 || memcmp((const char *)a, (const char *)b, count * sizeof *a) == 0;
}

static bool have_same_outcome(struct observed_result a, struct observed_result b)
{
    return a.code == b.code && have_same_bits(&a.score.score, &b.score.score, 1) &&
           a.score.output_count == b.score.output_count &&
           have_same_bits(a.score.outputs, b.score.outputs, a.score.output_count);
}

static struct observed_result score_in_parts(uint64_t *seed, const struct sample *sample,
                                             const struct contract *contract, msgpack_zone *zone)
{
    struct contract_list list = {1, contract};
    struct metric_part parts[PARTS_MAX] = {};
    struct metric_refusal refusal;
    struct metric_result result;
    size_t count = 0;

    for (size_t first_row = 0, row_count; first_row < sample->row_count;
         first_row += row_count, count++) {
        size_t remaining_count = sample->row_count - first_row,
               index = sample_next_random(seed) % (count + 1);
        row_count = count + 1 == PARTS_MAX ? remaining_count
                                           : 1 + sample_next_random(seed) % remaining_count;
        struct metric_input input = sample_make_input(sample, contract, first_row, row_count);
        if (!metric_sum_part(&list, &input, zone, &result, &refusal))
            return (struct observed_result){.code = refusal.error.code};
        parts[count] = parts[index];
        parts[index].sums = result.sums;
    }
    if (!metric_merge(&list, parts, count, sample->row_count, zone, &result, &refusal))
        return (struct observed_result){.code = refusal.error.code};
    return (struct observed_result){.score = result.scores[0]};
}

static bool check_random_sample_invariance(struct property_run *run,
                                           const struct contract *contract, msgpack_zone *zone)
{
    struct sample sample = draw_sample(&run->seed, contract, zone);
    struct observed_result expected = score_sample(run, &sample, contract, zone);

    sample_shuffle_rows(&run->seed, &sample);
    if (!have_same_outcome(expected, score_sample(run, &sample, contract, zone)))
        return fail(&run->failure, ERROR_INTERNAL, "a shuffle changed the score");

    struct observed_result merged = score_in_parts(&run->seed, &sample, contract, zone);
    if (!contract_is_mergeable(contract))
        return merged.code == ERROR_BAD_REQUEST ||
               fail(&run->failure, ERROR_INTERNAL, "a part was not a bad_request");
    /* A part is refused for its own rows, so it may report another non-finite term's cause. */
    bool is_term_refused = contract->definition->accuracy == ACCURACY_REPRODUCIBLE &&
                           error_code_is_refusal(expected.code) &&
                           error_code_is_refusal(merged.code);
    return have_same_outcome(expected, merged) || is_term_refused ||
           fail(&run->failure, ERROR_INTERNAL, "a split changed the score");
}

bool check_order_and_split_invariance(struct property_run *run)
{
    return repeat_check(run, 60, check_random_sample_invariance);
}

static double *tile_values(const json_t *values, size_t row_count, msgpack_zone *zone)
{
    double *tiled = zone_allocate(zone, row_count, sizeof *tiled);

    for (size_t row = 0; row < row_count; row++)
        tiled[row] = json_number_value(json_array_get(values, row % json_array_size(values)));
    return tiled;
}

static bool check_hard_number(struct property_run *run, const json_t *test_case,
                              size_t repeat_count, msgpack_zone *zone)
{
    const json_t *target = json_object_get(test_case, "target"),
                 *expected_score = json_object_get(test_case, "score");
    size_t row_count = json_array_size(target) * repeat_count;
    struct sample sample = {row_count, 1, tile_values(target, row_count, zone),
                            tile_values(json_object_get(test_case, "prediction"), row_count, zone),
                            (double[]){}};
    struct observed_result expected = {
        .code = error_code_parse(slice_from_string(json_string_value(expected_score))),
        .score.score = json_number_value(expected_score)};

    return have_same_outcome(expected, score_sample(run, &sample, contract_get_default(), zone)) ||
           fail(&run->failure, ERROR_INTERNAL, "%s, repeated %zu times",
                json_string_value(json_object_get(test_case, "name")), repeat_count);
}

bool check_hard_numbers(struct property_run *run)
{
    json_t *cases = json_load_file("tests/cases/hard-numbers.json", 0, nullptr);
    msgpack_zone *zone = msgpack_zone_new(MSGPACK_ZONE_CHUNK_SIZE);
    bool ok = json_array_size(cases) > 0 ||
              fail(&run->failure, ERROR_NOT_FOUND,
                   "cannot load tests/cases/hard-numbers.json; run from the repository root");

    for (size_t i = 0; ok && i < json_array_size(cases); i++)
        ok = check_hard_number(run, json_array_get(cases, i), 1, zone) &&
             check_hard_number(run, json_array_get(cases, i), 1001, zone);
    msgpack_zone_free(zone);
    json_decref(cases);
    return ok;
}
