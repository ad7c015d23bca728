#include "daemon/metric/batch_means.h"

#include "daemon/metric/all_pairs.h"
#include "daemon/metric/evaluation.h"
#include "daemon/metric/validation.h"

/* The result has only `dtype` and `data`, which is all that a pair_view reads. */
static struct array skip_values(const struct array *array, size_t value_count)
{
    return (struct array){.dtype = array->dtype,
                          .data = array->data + value_count * dtype_get_item_size(array->dtype)};
}

/* Makes `pair` read a copy of its prediction that is in the target's row order. */
static bool align_prediction(struct pair_view *pair, struct array *copy, msgpack_zone *zone)
{
    size_t row_bytes = pair->column_count * dtype_get_item_size(pair->prediction->dtype);
    char *data = zone_allocate(zone, pair->row_count, row_bytes);

    if (!data)
        return false;
    for (size_t row = 0; row < pair->row_count; row++)
        memcpy(data + row * row_bytes,
               pair->prediction->data + pair->prediction_rows[row] * row_bytes, row_bytes);
    *copy = (struct array){.dtype = pair->prediction->dtype, .data = data};
    pair->prediction = copy;
    pair->prediction_rows = nullptr;
    return true;
}

bool metric_compute_batch_means(const struct contract *contract, const struct metric_input *input,
                                size_t batch_size, msgpack_zone *zone, struct batch_means *means)
{
    struct array aligned_prediction;
    struct pair_view pair;
    struct error error;

    if (!try_validate_pair(contract, input, zone, &pair) ||
        (pair.prediction_rows && !align_prediction(&pair, &aligned_prediction, zone)))
        return false;

    size_t batch_count = (pair.row_count - 1) / batch_size + 1;
    double *paired = zone_allocate(zone, batch_count, sizeof *paired);
    double *all_pairs = zone_allocate(zone, batch_count, sizeof *all_pairs);
    struct plan *plan = plan_create(&(struct contract_list){1, contract}, pair.column_count, zone);
    if (!paired || !all_pairs || !plan)
        return false;
    for (size_t i = 0, row = 0; i < batch_count; i++, row += batch_size) {
        struct array target = skip_values(pair.target, row * pair.column_count);
        struct array prediction = skip_values(pair.prediction, row * pair.column_count);
        struct array weights = pair.weights ? skip_values(pair.weights, row) : (struct array){};
        struct pair_view batch = {
            .target = &target,
            .prediction = &prediction,
            .weights = pair.weights ? &weights : nullptr,
            .row_count = pair.row_count - row < batch_size ? pair.row_count - row : batch_size,
            .column_count = pair.column_count,
        };

        if (!compute_all_pairs_score(contract, &batch, &all_pairs[i]) ||
            !plan_evaluate(plan, &batch, &error))
            return false;
        paired[i] = plan->outcomes[0].score;
    }
    means->paired = compute_exact_mean(paired, batch_count);
    means->all_pairs = compute_exact_mean(all_pairs, batch_count);
    return true;
}
