/* deviance.c: tweedie-deviance, poisson-deviance, gamma-deviance and d2-tweedie.
 *
 * D(y, p) is the unit deviance. For any c, D(y, p) - D(y, c) is affine in y. That separates the
 * all-pairs value into sums over one input, and relates the deviance from the targets' mean to that
 * from the nearest double. */
#include "daemon/metric/definitions/rounded_terms.h"

DEFINE_TERM_STATISTIC(tweedie_sum, TERM_DEVIANCE, parameter, .name = "tweedie-deviances",
                      .has_parameter = true);
DEFINE_TERM_STATISTIC(poisson_sum, TERM_DEVIANCE, 1, .name = "poisson-deviances");
DEFINE_TERM_STATISTIC(gamma_sum, TERM_DEVIANCE, 2, .name = "gamma-deviances");

static void compute_reversed_terms(const struct block *block, double power, double *restrict terms)
{
    struct block reversed = {block->prediction, block->target, .row_count = block->row_count};

    active_kernel->compute_terms(TERM_DEVIANCE, power, &reversed, terms);
}

/* The sum of D(p, y). */
static const struct statistic reversed_tweedie_sum = {
    "reversed-tweedie-deviances", .has_parameter = true, .compute_terms = compute_reversed_terms};

static bool is_power_valid(double power)
{
    return fabs(power) <= DEVIANCE_POWER_MAX &&
           (power <= 0 || power == 1 || (power >= 1.001 && power <= 1.999) || power == 2 ||
            power >= 2.001);
}

#define POWER_PARAMETER                                                                            \
    {"power", "from -1000 to 0, 1, from 1.001 to 1.999, 2, or from 2.001 to 1000", is_power_valid, \
     .alias_default = 0}
#define TWEEDIE_REFUSES                                                                          \
    "a prediction of 0 or less unless power is 0, a negative target from power 1, and a target " \
    "of 0 from power 2"

static const char *check_tweedie_domain(double target, double prediction, double power)
{
    if (power >= 2)
        return target > 0 && prediction > 0 ? nullptr : "a target or prediction of 0 or less";
    if (power >= 1)
        return target >= 0 && prediction > 0 ? nullptr
                                             : "a negative target or a prediction of 0 or less";
    return power == 0 || prediction > 0 ? nullptr : "a prediction of 0 or less";
}

static const char *check_poisson_domain(double target, double prediction, double)
{
    return check_tweedie_domain(target, prediction, 1);
}

static const char *check_gamma_domain(double target, double prediction, double)
{
    return check_tweedie_domain(target, prediction, 2);
}

/* The targets' exact mean is nearest + fraction * (neighbor - nearest). */
struct target_mean {
    double nearest, neighbor; /* Adjacent, or equal if the mean is a double. */
    struct number fraction;
    struct number neighbor_deviance; /* D(neighbor, nearest) */
};

static struct target_mean locate_mean(struct number mean, double power)
{
    double nearest = number_round(mean);
    struct number offset = number_subtract(mean, number_make(mean.pool, nearest));

    if (mpq_sgn(offset.exact) == 0)
        return (struct target_mean){nearest, nearest, offset, offset};
    double neighbor = nextafter(nearest, mpq_sgn(offset.exact) > 0 ? INFINITY : -INFINITY);
    struct rows row = {&neighbor, &nearest, .count = 1};
    if (neighbor < nearest)
        offset = number_subtract(number_make(mean.pool, 0), offset);
    return (struct target_mean){
        nearest, neighbor, number_divide(offset, number_make(mean.pool, fabs(neighbor - nearest))),
        sum_terms(mean.pool, &tweedie_sum, power, &row, nullptr)};
}

static struct rows replace_prediction(const struct rows *rows, double constant)
{
    return (struct rows){rows->target, nullptr, rows->weights, rows->count, constant};
}

/* The mean of D(y, mean(y)), from that of D(y, nearest). They differ by D(mean(y), nearest), and D
 * is quadratic to 1e-13 between adjacent normal doubles. */
static struct number correct_null_deviance(struct number deviance, const struct target_mean *mean)
{
    return number_subtract(
        deviance,
        number_multiply(number_multiply(mean->fraction, mean->fraction), mean->neighbor_deviance));
}

static bool is_null_prediction_valid(double nearest_mean, double power)
{
    return power == 0 || nearest_mean >= DBL_MIN;
}

/* Undefined if terms that underflowed could affect the ratio. */
static struct number finish_d2(struct number deviance, struct number null_deviance)
{
    if (number_round(null_deviance) < DBL_MIN)
        return (struct number){.pool = deviance.pool};
    return number_subtract(number_make(deviance.pool, 1), number_divide(deviance, null_deviance));
}

/* `nearest_sum` is the reference's sum of D(y, c), for the constant prediction c of `null_rows`. */
static struct reference_result compute_reference_d2(const struct column *column,
                                                    const struct rows *null_rows,
                                                    long double nearest_sum)
{
    const struct reference_totals *totals = &column->reference_totals;
    long double residual_total;

    sum_terms(column->totals.count.pool, &residual_sum, 0, null_rows, &residual_total);
    long double correction = residual_total == 0
                                 ? 0
                                 : residual_total * residual_total / totals->count *
                                       powl(null_rows->constant_prediction, -column->parameter);
    long double ratio = totals->sums[0] / (nearest_sum - correction);
    struct reference_result result =
        reference_make_result(1 - ratio, 1 + 8 * ratio, totals->term_count);
    /* The correction is at most half of nearest_sum, so it at most doubles that sum's error. */
    result.tolerance += (double)(4 * REFERENCE_TERM_ERROR_MAX * (1 + ratio));
    return result;
}

static bool score_d2_tweedie(const struct column *column, double *score,
                             struct reference_result *reference)
{
    const struct totals *totals = &column->totals;
    double power = column->parameter;
    struct target_mean mean = locate_mean(number_divide(totals->sums[1], totals->count), power);
    struct rows null_rows = replace_prediction(&column->rows, mean.nearest);
    long double reference_sum;

    *score = NAN;
    if (!is_null_prediction_valid(mean.nearest, power))
        return true;
    struct number sum =
        sum_terms(totals->count.pool, &tweedie_sum, power, &null_rows, &reference_sum);
    struct number null_deviance = correct_null_deviance(number_divide(sum, totals->count), &mean);
    *score = null_deviance.exact ? number_round(finish_d2(finish_mean(totals), null_deviance))
                                 : INFINITY;
    *reference = compute_reference_d2(column, &null_rows, reference_sum);
    return true;
}

static struct number average_terms(struct rational_pool *pool, const struct statistic *statistic,
                                   double power, struct rows rows)
{
    return number_divide(sum_terms(pool, statistic, power, &rows, nullptr),
                         number_make_count(pool, rows.count));
}

struct all_pairs_deviance {
    struct target_mean mean;
    struct number nearest_deviance; /* The mean of D(y, mean.nearest). */
    struct number value;            /* The mean of D(y[j], p[i]). */
};

/* The value is nearest_deviance plus the affine function mean(D(t, p)) - D(t, nearest) at
 * t = mean(y), which is interpolated between nearest and neighbor. */
static struct all_pairs_deviance compute_all_pairs_deviance(struct rational_pool *pool,
                                                            const struct rows *rows, double power)
{
    struct rows predictions = {rows->prediction, .count = rows->count};
    struct target_mean mean = locate_mean(average_terms(pool, &target_sum, 0, *rows), power);
    struct rows null_rows = replace_prediction(rows, mean.nearest);
    /* D(0, 0) is undefined, but targets of 0 do not deviate from their mean. */
    bool is_all_zero = mean.nearest == 0 && number_round(sum_terms(pool, &absolute_residual_sum, 0,
                                                                   &null_rows, nullptr)) == 0;
    struct number nearest_deviance =
        is_all_zero ? number_make(pool, 0) : average_terms(pool, &tweedie_sum, power, null_rows);
    struct number at_nearest = average_terms(pool, &reversed_tweedie_sum, power,
                                             replace_prediction(&predictions, mean.nearest));
    struct number at_neighbor = average_terms(pool, &reversed_tweedie_sum, power,
                                              replace_prediction(&predictions, mean.neighbor));
    struct number slope =
        number_subtract(number_subtract(at_neighbor, mean.neighbor_deviance), at_nearest);

    return (struct all_pairs_deviance){mean, nearest_deviance,
                                       number_add(number_add(nearest_deviance, at_nearest),
                                                  number_multiply(mean.fraction, slope))};
}

static bool compute_all_pairs_tweedie(const struct rows *rows, double power, double *score)
{
    struct rational_pool pool = {};

    *score = number_round(compute_all_pairs_deviance(&pool, rows, power).value);
    rational_pool_free(&pool);
    return true;
}

static bool compute_all_pairs_poisson(const struct rows *rows, double, double *score)
{
    return compute_all_pairs_tweedie(rows, 1, score);
}

static bool compute_all_pairs_gamma(const struct rows *rows, double, double *score)
{
    return compute_all_pairs_tweedie(rows, 2, score);
}

static bool compute_all_pairs_d2_tweedie(const struct rows *rows, double power, double *score)
{
    struct rational_pool pool = {};
    struct all_pairs_deviance deviance = compute_all_pairs_deviance(&pool, rows, power);
    struct number null_deviance = correct_null_deviance(deviance.nearest_deviance, &deviance.mean);

    *score = is_null_prediction_valid(deviance.mean.nearest, power)
                 ? number_round(finish_d2(deviance.value, null_deviance))
                 : NAN;
    rational_pool_free(&pool);
    return true;
}

static const struct control tweedie_deviance_controls[] = {
    {"power 0", VECTOR(-1, 2), VECTOR(2, -2), .parameter = 0, .score = 12.5},
    {"every lane, power -1", ASCENDING, DESCENDING, .parameter = -1, .score = 1199.9999999999995},
    {"every lane, power 1.5", ASCENDING, DESCENDING, .parameter = 1.5, .score = 6.956901229043502},
    {"every lane, power 3", ASCENDING, DESCENDING, .parameter = 3, .score = 1.3040939770512159},
    {"weights in every lane", ASCENDING, DESCENDING, ASCENDING, .parameter = 1.001,
     .score = 20.089890435312572},
    {"close values", VECTOR(1e8), VECTOR(1e8 + 1), .parameter = 1.5,
     .score = 9.999999900000007e-13},
    {"negative target", VECTOR(-2), VECTOR(3), .parameter = -1, .score = 36.0},
    {"monomials overflow", VECTOR(0x1p345), VECTOR(0x1.0000001p345), .parameter = -1,
     .score = 5.109351205097985e+294},
    {"target of 0", VECTOR(0), VECTOR(1), .parameter = 3, .refusal = ERROR_UNDEFINED_SCORE},
    {"mixed shapes", VECTOR(1, 2, 3), COLUMN(1, 2, 3), .refusal = ERROR_BAD_SHAPE},
};

const struct definition tweedie_deviance_definition = {
    .name = "tweedie-deviance",
    .alias = "mean_tweedie_deviance",
    .formula = "2 sum(max(target, 0)^a / (a b) - target prediction^b / b + prediction^a / a) / n, "
               "with a = 2 - power and b = 1 - power; for powers 0, 1 and 2, mse, poisson-deviance "
               "and gamma-deviance",
    .refuses = TWEEDIE_REFUSES,
    .accuracy = ACCURACY_REPRODUCIBLE,
    .highest = DBL_MAX,
    .parameter = POWER_PARAMETER,
    .statistics = {&tweedie_sum},
    .check_domain = check_tweedie_domain,
    .finish = finish_mean,
    .compute_reference = compute_reference_term_mean,
    .compute_all_pairs = compute_all_pairs_tweedie,
    CONTROLS(tweedie_deviance_controls),
};

static const struct control poisson_deviance_controls[] = {
    {"target of 0", VECTOR(0, 2), VECTOR(3, 2), .score = 3},
    {"every lane", ASCENDING, DESCENDING, .score = 16.060777348928486},
    {"close values", VECTOR(1e8), VECTOR(1e8 + 1), .score = 9.999999933333336e-09},
    {"prediction of 0", VECTOR(0), VECTOR(0), .refusal = ERROR_UNDEFINED_SCORE},
    {"mixed shapes", VECTOR(1, 2, 3), COLUMN(1, 2, 3), .refusal = ERROR_BAD_SHAPE},
};

const struct definition poisson_deviance_definition = {
    .name = "poisson-deviance",
    .alias = "mean_poisson_deviance",
    .formula = "2 sum(target ln(target / prediction) - target + prediction) / n, with 0 ln 0 = 0",
    .refuses = "a negative target, and a prediction of 0 or less",
    .accuracy = ACCURACY_REPRODUCIBLE,
    .highest = DBL_MAX,
    .statistics = {&poisson_sum},
    .check_domain = check_poisson_domain,
    .finish = finish_mean,
    .compute_reference = compute_reference_term_mean,
    .compute_all_pairs = compute_all_pairs_poisson,
    CONTROLS(poisson_deviance_controls),
};

static const struct control gamma_deviance_controls[] = {
    {"every lane", ASCENDING, DESCENDING, .score = 3.468925593986699},
    {"close values", VECTOR(1e8), VECTOR(1e8 + 1), .score = 9.99999986666667e-17},
    {"term overflows", VECTOR(1e200), VECTOR(1e-200), .refusal = ERROR_SCORE_OVERFLOW},
    {"target of 0", VECTOR(0), VECTOR(1), .refusal = ERROR_UNDEFINED_SCORE},
    {"mixed shapes", VECTOR(1, 2, 3), COLUMN(1, 2, 3), .refusal = ERROR_BAD_SHAPE},
};

const struct definition gamma_deviance_definition = {
    .name = "gamma-deviance",
    .alias = "mean_gamma_deviance",
    .formula = "2 sum(ln(prediction / target) + target / prediction - 1) / n",
    .refuses = "a target or prediction of 0 or less",
    .accuracy = ACCURACY_REPRODUCIBLE,
    .highest = DBL_MAX,
    .statistics = {&gamma_sum},
    .check_domain = check_gamma_domain,
    .finish = finish_mean,
    .compute_reference = compute_reference_term_mean,
    .compute_all_pairs = compute_all_pairs_gamma,
    CONTROLS(gamma_deviance_controls),
};

static const struct control d2_tweedie_controls[] = {
    {"power 0", ASCENDING, DESCENDING, .parameter = 0, .score = -3},
    {"weights in every lane", ASCENDING, DESCENDING, ASCENDING, .parameter = 1.5,
     .score = -15.863037384244652},
    {"mean between adjacent doubles", VECTOR(1, 1 + 0x1p-52), VECTOR(1, 1), .score = -1},
    {"constant target", VECTOR(2, 2), VECTOR(1, 3), .parameter = 1,
     .refusal = ERROR_UNDEFINED_SCORE},
    {"negative mean", VECTOR(-2, 1), VECTOR(1, 1), .parameter = -1,
     .refusal = ERROR_UNDEFINED_SCORE},
    {"mixed shapes", VECTOR(1, 2, 3), COLUMN(1, 2, 3), .refusal = ERROR_BAD_SHAPE},
};

const struct definition d2_tweedie_definition = {
    .name = "d2-tweedie",
    .alias = "d2_tweedie_score",
    .formula = "1 - tweedie-deviance(target, prediction) / tweedie-deviance(target, mean(target))",
    .refuses = "a constant target, " TWEEDIE_REFUSES,
    .better = BETTER_HIGHER,
    .accuracy = ACCURACY_REPRODUCIBLE,
    .lowest = -DBL_MAX,
    .highest = 1,
    .parameter = POWER_PARAMETER,
    .statistics = {&tweedie_sum, &target_sum},
    .check_domain = check_tweedie_domain,
    .undefined_reason = "the target is constant, or its mean or null deviance is below 2^-1022",
    .score_column = score_d2_tweedie,
    .compute_all_pairs = compute_all_pairs_d2_tweedie,
    CONTROLS(d2_tweedie_controls),
};
