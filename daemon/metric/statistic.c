#include "daemon/metric/statistic.h"

#include "daemon/numeric/accumulator.h"
#include "daemon/numeric/scalar_sums.h"

const struct statistic residual_sum = {"residuals", REDUCE_SUM, MINUEND_PREDICTION,
                                       .subtrahend = SUBTRAHEND_TARGET};
const struct statistic absolute_residual_sum = {"absolute-residuals", REDUCE_SUM_ABSOLUTES,
                                                MINUEND_PREDICTION,
                                                .subtrahend = SUBTRAHEND_TARGET};
const struct statistic squared_residual_sum = {"squared-residuals", REDUCE_SUM_SQUARES,
                                               MINUEND_PREDICTION, .subtrahend = SUBTRAHEND_TARGET};
const struct statistic target_sum = {"targets", REDUCE_SUM, MINUEND_TARGET,
                                     .subtrahend = SUBTRAHEND_PIVOT};
const struct statistic squared_target_sum = {"squared-targets", REDUCE_SUM_SQUARES, MINUEND_TARGET,
                                             .subtrahend = SUBTRAHEND_PIVOT};
const struct statistic prediction_sum = {"predictions", REDUCE_SUM, MINUEND_PREDICTION,
                                         .subtrahend = SUBTRAHEND_PIVOT};
const struct statistic squared_prediction_sum = {
    "squared-predictions", REDUCE_SUM_SQUARES, MINUEND_PREDICTION, .subtrahend = SUBTRAHEND_PIVOT};
const struct statistic weight_sum = {"weights", REDUCE_SUM_ABSOLUTES, .minuend = MINUEND_WEIGHTS};

struct differences statistic_get_differences(const struct statistic *statistic,
                                             const struct block *block, const double *terms)
{
    const unaligned_double *minuends[] = {
        [MINUEND_TERMS] = terms,
        [MINUEND_TARGET] = block->target,
        [MINUEND_PREDICTION] = block->prediction,
        [MINUEND_WEIGHTS] = block->weights,
    };

    return (struct differences){
        .minuend = minuends[statistic->minuend],
        .subtrahend = statistic->subtrahend == SUBTRAHEND_TARGET ? block->target : nullptr,
        .weights = statistic->minuend == MINUEND_WEIGHTS ? nullptr : block->weights,
        .row_count = block->row_count,
    };
}

bool statistic_reduce_rows(const struct statistic *statistic, double parameter,
                           const struct rows *rows, mpq_t total, long double *reference)
{
    double constants[BLOCK_ROWS_MAX], terms[BLOCK_ROWS_MAX];
    struct accumulator accumulator;
    size_t added_count = 0;

    for (size_t row = 0; !rows->prediction && row < block_count_rows(0, rows->count); row++)
        constants[row] = rows->constant_prediction;
    mpq_set_ui(total, 0, 1);
    if (reference)
        *reference = 0;
    accumulator_init(&accumulator, total);
    for (size_t row = 0; row < rows->count; row += BLOCK_ROWS_MAX) {
        struct block block = {
            rows->target + row, rows->prediction ? rows->prediction + row : constants,
            rows->weights ? rows->weights + row : nullptr, block_count_rows(row, rows->count)};
        struct differences differences = statistic_get_differences(statistic, &block, terms);

        if (statistic->compute_terms)
            statistic->compute_terms(&block, parameter, terms);
        added_count += accumulator_add_block(&accumulator, statistic->reduction, &differences);
        if (!reference)
            continue;
        if (statistic->compute_reference_terms)
            statistic->compute_reference_terms(&block, parameter, terms);
        scalar_sum_add_block(reference, statistic->reduction, &differences);
    }
    accumulator_flush(&accumulator);
    return added_count == rows->count;
}
