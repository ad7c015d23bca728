/* library.c: times libpairscore, first with sequential calls and then pipelined.
 *
 * usage: bench-library SERVER ROWS SINGLE_CALLS PIPELINED_CALLS */
#include <pairscore.h>

#include "tests/bench/bench.h"

int main(int argc, char **argv)
{
    if (argc != 5)
        errx(2, "usage: bench-library SERVER ROWS SINGLE_CALLS PIPELINED_CALLS");
    size_t row_count = strtoul(argv[2], nullptr, 10);
    size_t single_count = strtoul(argv[3], nullptr, 10);
    size_t pipelined_count = strtoul(argv[4], nullptr, 10);
    double *target = make_random_values(row_count);
    double *predictions = make_random_values(single_count + pipelined_count + row_count);
    struct pairscore_pair *pairs = allocate_array(single_count + pipelined_count, sizeof *pairs);
    struct pairscore_result *results = allocate_array(pipelined_count, sizeof *results);
    struct pairscore_error error;

    for (size_t i = 0; i < single_count + pipelined_count; i++) {
        pairs[i].target = pairscore_vector(target, row_count);
        pairs[i].prediction = pairscore_vector(predictions + i, row_count);
    }
    struct pairscore *client =
        pairscore_connect(&(struct pairscore_options){.server = argv[1]}, &error);
    bool is_scored = client;
    double start = get_monotonic_seconds();
    for (size_t i = 0; is_scored && i < single_count; i++)
        is_scored = pairscore_score(client, &pairs[i], results, &error);
    double pipelined_start = get_monotonic_seconds();
    if (!is_scored ||
        !pairscore_score_many(client, pairs + single_count, pipelined_count, results, &error))
        errx(1, "%s", error.message);
    printf("{\"single\": %g, \"many\": %g}\n", (pipelined_start - start) / (double)single_count,
           (get_monotonic_seconds() - pipelined_start) / (double)pipelined_count);

    pairscore_close(client);
    free(results);
    free(pairs);
    free(predictions);
    free(target);
    return 0;
}
