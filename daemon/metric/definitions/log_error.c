/* log_error.c: msle and rmsle. */
#include "daemon/metric/definitions/rounded_terms.h"

DEFINE_TERM_STATISTIC(log_error_sum, TERM_LOG_ERROR, 0, .name = "log-errors");
DEFINE_TERM_STATISTIC(squared_log_error_sum, TERM_LOG_ERROR, 0, .name = "squared-log-errors",
                      .reduction = REDUCE_SUM_SQUARES);

static const char *check_log_domain(double target, double prediction, double)
{
    return target > -1 && prediction > -1 ? nullptr : "a value of -1 or less";
}

static struct reference_result compute_reference_rmsle(const struct reference_totals *totals)
{
    return add_term_tolerance(compute_reference_root_mean(totals));
}

/* With u and v the log errors of the targets and of the predictions against the first target, the
 * mean of (u[i] - v[j])^2 is (sum(u^2) + sum(v^2) - 2 sum(u) sum(v) / n) / n. */
static double finish_all_pairs_log_error(const struct definition *definition,
                                         const struct rows *rows)
{
    struct rational_pool pool = {};
    struct rows u = {rows->target, .count = rows->count, .constant_prediction = rows->target[0]};
    struct rows v = {rows->prediction, .count = u.count, .constant_prediction = rows->target[0]};
    struct totals totals = {.count = number_make_count(&pool, rows->count)};
    struct number squares = number_add(sum_terms(&pool, &squared_log_error_sum, 0, &u, nullptr),
                                       sum_terms(&pool, &squared_log_error_sum, 0, &v, nullptr));
    struct number product = number_multiply(sum_terms(&pool, &log_error_sum, 0, &u, nullptr),
                                            sum_terms(&pool, &log_error_sum, 0, &v, nullptr));

    totals.sums[0] =
        number_subtract(squares, number_divide(number_add(product, product), totals.count));
    double score = number_round(definition->finish(&totals));
    rational_pool_free(&pool);
    return score;
}

static bool compute_all_pairs_msle(const struct rows *rows, double, double *score)
{
    *score = finish_all_pairs_log_error(&msle_definition, rows);
    return true;
}

static bool compute_all_pairs_rmsle(const struct rows *rows, double, double *score)
{
    *score = finish_all_pairs_log_error(&rmsle_definition, rows);
    return true;
}

static const struct control msle_controls[] = {
    {"every lane", ASCENDING, DESCENDING, .score = 1.5256174085225012},
    {"close values", VECTOR(1e8), VECTOR(1e8 + 1), .score = 9.999999700000004e-17},
    {"ratio overflows", VECTOR(-0.75), VECTOR(DBL_MAX), .score = 505761.35687935655},
    {"prediction of -1", VECTOR(1, 2), VECTOR(1, -1), .refusal = ERROR_UNDEFINED_SCORE},
    {"mixed shapes", VECTOR(1, 2, 3), COLUMN(1, 2, 3), .refusal = ERROR_BAD_SHAPE},
};

const struct definition msle_definition = {
    .name = "msle",
    .alias = "mean_squared_log_error",
    .formula = "sum((ln(1 + prediction) - ln(1 + target))^2) / n",
    .refuses = "a value of -1 or less",
    .accuracy = ACCURACY_REPRODUCIBLE,
    .highest = DBL_MAX,
    .statistics = {&squared_log_error_sum},
    .check_domain = check_log_domain,
    .finish = finish_mean,
    .compute_reference = compute_reference_term_mean,
    .compute_all_pairs = compute_all_pairs_msle,
    CONTROLS(msle_controls),
};

static const struct control rmsle_controls[] = {
    {"every lane", ASCENDING, DESCENDING, .score = 1.2351588596300078},
    {"square underflows", VECTOR(0), VECTOR(1e-200), .score = 1e-200},
    {"target of -1", VECTOR(1, -1), VECTOR(1, 2), .refusal = ERROR_UNDEFINED_SCORE},
    {"mixed shapes", VECTOR(1, 2, 3), COLUMN(1, 2, 3), .refusal = ERROR_BAD_SHAPE},
};

const struct definition rmsle_definition = {
    .name = "rmsle",
    .alias = "root_mean_squared_log_error",
    .formula = "sqrt(sum((ln(1 + prediction) - ln(1 + target))^2) / n)",
    .refuses = "a value of -1 or less",
    .accuracy = ACCURACY_REPRODUCIBLE,
    .highest = DBL_MAX,
    .statistics = {&squared_log_error_sum},
    .check_domain = check_log_domain,
    .finish = finish_root_mean,
    .compute_reference = compute_reference_rmsle,
    .compute_all_pairs = compute_all_pairs_rmsle,
    CONTROLS(rmsle_controls),
};
