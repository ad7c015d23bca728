/* metric.c: times one call of the metric layer, in this process.
 *
 * usage: bench-metric score|part|diagnose|kernel METRIC SECONDS FILE [KERNEL]
 *
 * FILE contains the MessagePack parameters of `score`, so the values are aligned as in a request.
 * `kernel` computes mse with the ball kernel alone, without validation or the scalar reference. */
#include <sys/stat.h>

#include "daemon/metric/metric.h"
#include "daemon/numeric/kernel.h"
#include "tests/bench/bench.h"

constexpr size_t SAMPLES_MAX = 100'000;
constexpr size_t VALUES_PER_SAMPLE = 20'000; /* Amortizes the cost of reading the clock. */

static struct contract contract;
static struct contract_list list = {1, &contract};
static struct metric_input input = {.adapt = ADAPTERS_ALL};
static struct metric_refusal refusal;
static struct metric_result result;

static void exit_on_failure(bool succeeded)
{
    if (!succeeded)
        errx(1, "%s", refusal.error.message);
}

static double run_score(msgpack_zone *zone)
{
    exit_on_failure(metric_score(&list, &input, zone, &result, &refusal));
    return result.scores[0].score;
}

static double run_part(msgpack_zone *zone)
{
    exit_on_failure(metric_sum_part(&list, &input, zone, &result, &refusal));
    struct metric_part part = {.sums = result.sums};
    exit_on_failure(metric_merge(&list, &part, 1, result.n, zone, &result, &refusal));
    return result.scores[0].score;
}

static double run_diagnose(msgpack_zone *zone)
{
    struct diagnosis diagnosis;

    exit_on_failure(metric_diagnose(&input, zone, &diagnosis, &refusal.error));
    return diagnosis.paired;
}

static double run_kernel(msgpack_zone *)
{
    const unaligned_double *target = (const unaligned_double *)input.target.data;
    const unaligned_double *prediction = (const unaligned_double *)input.prediction.data;
    size_t row_count = input.target.size / sizeof *target;
    struct ball total = {}, ball;
    double mse;

    for (size_t row = 0; row < row_count; row += BLOCK_ROWS_MAX) {
        struct differences rows = {prediction + row, target + row,
                                   .row_count = block_count_rows(row, row_count)};
        active_kernel->sum_with_bounds(REDUCE_SUM_SQUARES, &rows, &ball);
        total = ball_add(total, ball);
    }
    if (!ball_try_round(ball_divide(total, (struct ball){.high = (double)row_count}), &mse))
        errx(1, "the ball kernel's error bound is too large to round the score of this pair");
    return mse;
}

static void read_input(const char *path, msgpack_zone *zone)
{
    FILE *file = fopen(path, "rb");
    struct error *error = &refusal.error;
    msgpack_object map;
    struct stat status;

    if (!file || fstat(fileno(file), &status) != 0)
        err(1, "%s", path);
    char *bytes = zone_allocate(zone, (size_t)status.st_size, 1);
    size_t size = bytes ? fread(bytes, 1, (size_t)status.st_size, file) : 0;
    if (msgpack_unpack(bytes, size, nullptr, zone, &map) != MSGPACK_UNPACK_SUCCESS)
        errx(1, "%s is not MessagePack", path);
    fclose(file);

    exit_on_failure(
        array_decode(wire_find_member(&map, "target"), zone, &input.target, error) &&
        array_decode(wire_find_member(&map, "prediction"), zone, &input.prediction, error));
    if (wire_find_member(&map, "weights"))
        exit_on_failure(
            array_decode(wire_find_member(&map, "weights"), zone, &input.weights, error));
    if (wire_find_member(&map, "target_ids"))
        exit_on_failure(
            ids_decode(wire_find_member(&map, "target_ids"), zone, &input.target_ids, error) &&
            ids_decode(wire_find_member(&map, "prediction_ids"), zone, &input.prediction_ids,
                       error));
}

static void measure_operation(double operation(msgpack_zone *), double duration_seconds)
{
    static double samples[SAMPLES_MAX];
    msgpack_zone *zone = msgpack_zone_new(MSGPACK_ZONE_CHUNK_SIZE);
    size_t repeat_count = VALUES_PER_SAMPLE * sizeof(double) / input.target.size + 1, count = 0;
    double value = operation(zone), deadline = get_monotonic_seconds() + duration_seconds;

    while (count < 3 || (count < SAMPLES_MAX && get_monotonic_seconds() < deadline)) {
        double start = get_monotonic_seconds();
        for (size_t i = 0; i < repeat_count; i++) {
            operation(zone);
            msgpack_zone_clear(zone);
        }
        samples[count++] = (get_monotonic_seconds() - start) / (double)repeat_count;
    }
    printf("{\"seconds\": %g, \"score\": %.17g}\n", compute_quantile(samples, count, 0.5), value);
    msgpack_zone_free(zone);
}

int main(int argc, char **argv)
{
    static const char *const names[] = {"score", "part", "diagnose", "kernel"};
    double (*const operations[])(msgpack_zone *) = {run_score, run_part, run_diagnose, run_kernel};
    int operation =
        argc >= 5 ? slice_find_index(slice_from_string(argv[1]), names, COUNT_OF(names)) : -1;
    struct metric_runtime runtime;

    if (operation < 0 || !contract_find(slice_from_string(argv[2]), &contract))
        errx(2, "usage: bench-metric score|part|diagnose|kernel METRIC SECONDS FILE [KERNEL]");
    msgpack_zone *zone = msgpack_zone_new(MSGPACK_ZONE_CHUNK_SIZE);
    exit_on_failure(metric_init(argv[5], &runtime, &refusal.error));
    read_input(argv[4], zone);
    measure_operation(operations[operation], strtod(argv[3], nullptr));
    msgpack_zone_free(zone);
    return 0;
}
