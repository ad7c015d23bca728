#include "daemon/metric/all_pairs.h"

#include <math.h>
#include <stdlib.h>

#include "daemon/metric/validation.h"

bool compute_all_pairs_score(const struct contract *contract, const struct pair_view *pair,
                             double *score)
{
    struct rows rows;
    double *storage;

    *score = NAN;
    if (!contract_has_all_pairs_form(contract) || pair->row_count > ALL_PAIRS_ROWS_MAX)
        return true;
    bool ok = pair_view_read_rows(pair, 0, &rows, &storage) &&
              contract->definition->compute_all_pairs(&rows, contract->parameter, score);
    free(storage);
    return ok;
}

bool metric_compute_all_pairs(const struct contract *contract, const struct metric_input *input,
                              msgpack_zone *zone, double *value)
{
    struct pair_view pair;

    return try_validate_pair(contract, input, zone, &pair) &&
           compute_all_pairs_score(contract, &pair, value) && isfinite(*value);
}
