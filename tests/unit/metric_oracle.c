/* metric_oracle.c: each metric is evaluated row by row from its textbook formula. */
#include "tests/unit/metric_oracle.h"

#include <float.h>
#include <math.h>

void oracle_reduce(mpq_t total, enum reduction reduction, const struct differences *rows)
{
    mpq_t term, operand;

    mpq_inits(term, operand, nullptr);
    mpq_set_ui(total, 0, 1);
    for (size_t row = 0; row < rows->row_count; row++) {
        mpq_set_d(term, rows->minuend[row]);
        mpq_set_d(operand, rows->subtrahend ? rows->subtrahend[row] : rows->pivot);
        mpq_sub(term, term, operand);
        if (reduction == REDUCE_SUM_ABSOLUTES)
            mpq_abs(term, term);
        if (reduction == REDUCE_SUM_SQUARES)
            mpq_mul(term, term, term);
        mpq_set_d(operand, rows->weights ? rows->weights[row] : 1);
        mpq_mul(term, term, operand);
        mpq_add(total, total, term);
    }
    mpq_clears(term, operand, nullptr);
}

/* One column of a sample. The rationals are scratch space for the term functions. */
struct oracle {
    const struct sample *sample;
    const struct contract *contract;
    size_t column;
    mpq_t y, p, parameter, scratch, y_mean, p_mean, total_weight;
};

/* Stores a function of oracle->y and oracle->p. */
typedef void oracle_term(mpq_t term, struct oracle *oracle);

static void load_row(struct oracle *oracle, size_t row)
{
    size_t index = row * oracle->sample->column_count + oracle->column;

    mpq_set_d(oracle->y, oracle->sample->target[index]);
    mpq_set_d(oracle->p, oracle->sample->prediction[index]);
}

static void sum_terms(mpq_t total, struct oracle *oracle, oracle_term *compute_term)
{
    mpq_t term, weight;

    mpq_inits(term, weight, nullptr);
    mpq_set_ui(total, 0, 1);
    for (size_t row = 0; row < oracle->sample->row_count; row++) {
        load_row(oracle, row);
        compute_term(term, oracle);
        mpq_set_d(weight, oracle->contract->is_weighted ? oracle->sample->weights[row] : 1);
        mpq_mul(term, term, weight);
        mpq_add(total, total, term);
    }
    mpq_clears(term, weight, nullptr);
}

static void average_terms(mpq_t mean, struct oracle *oracle, oracle_term *compute_term)
{
    sum_terms(mean, oracle, compute_term);
    mpq_div(mean, mean, oracle->total_weight);
}

static void get_one(mpq_t term, struct oracle *)
{
    mpq_set_ui(term, 1, 1);
}

static void get_target(mpq_t term, struct oracle *oracle)
{
    mpq_set(term, oracle->y);
}

static void get_prediction(mpq_t term, struct oracle *oracle)
{
    mpq_set(term, oracle->p);
}

static void get_absolute_target(mpq_t term, struct oracle *oracle)
{
    mpq_abs(term, oracle->y);
}

static void compute_error(mpq_t term, struct oracle *oracle)
{
    mpq_sub(term, oracle->p, oracle->y);
}

static void compute_absolute_error(mpq_t term, struct oracle *oracle)
{
    compute_error(term, oracle);
    mpq_abs(term, term);
}

static void compute_squared_error(mpq_t term, struct oracle *oracle)
{
    compute_error(term, oracle);
    mpq_mul(term, term, term);
}

static void compute_target_variance(mpq_t term, struct oracle *oracle)
{
    mpq_sub(term, oracle->y, oracle->y_mean);
    mpq_mul(term, term, term);
}

static void compute_prediction_variance(mpq_t term, struct oracle *oracle)
{
    mpq_sub(term, oracle->p, oracle->p_mean);
    mpq_mul(term, term, term);
}

static void compute_error_variance(mpq_t term, struct oracle *oracle)
{
    compute_error(term, oracle);
    mpq_sub(term, term, oracle->p_mean);
    mpq_add(term, term, oracle->y_mean);
    mpq_mul(term, term, term);
}

static void compute_covariance(mpq_t term, struct oracle *oracle)
{
    mpq_sub(term, oracle->y, oracle->y_mean);
    mpq_sub(oracle->scratch, oracle->p, oracle->p_mean);
    mpq_mul(term, term, oracle->scratch);
}

static void compute_pinball_loss(mpq_t term, struct oracle *oracle)
{
    mpq_sub(term, oracle->y, oracle->p);
    mpq_set_ui(oracle->scratch, mpq_sgn(term) < 0, 1);
    mpq_sub(oracle->scratch, oracle->parameter, oracle->scratch);
    mpq_mul(term, term, oracle->scratch);
}

static void compute_huber_loss(mpq_t term, struct oracle *oracle)
{
    compute_absolute_error(term, oracle);
    if (mpq_cmp(term, oracle->parameter) <= 0) {
        mpq_mul(term, term, term);
        mpq_div_2exp(term, term, 1);
    } else {
        mpq_div_2exp(oracle->scratch, oracle->parameter, 1);
        mpq_sub(term, term, oracle->scratch);
        mpq_mul(term, term, oracle->parameter);
    }
}

/* Each of these converts the mean of the formula's term into numerator / denominator. */

static void keep_maximum(mpq_t numerator, mpq_t, struct oracle *oracle)
{
    for (size_t row = 0; row < oracle->sample->row_count; row++) {
        load_row(oracle, row);
        compute_absolute_error(oracle->scratch, oracle);
        if (mpq_cmp(oracle->scratch, numerator) > 0)
            mpq_set(numerator, oracle->scratch);
    }
}

static void divide_by_targets(mpq_t, mpq_t denominator, struct oracle *oracle)
{
    average_terms(denominator, oracle, get_absolute_target);
}

static void compare_with_variance(mpq_t numerator, mpq_t denominator, struct oracle *oracle)
{
    average_terms(denominator, oracle, compute_target_variance);
    mpq_sub(numerator, denominator, numerator);
}

static void square_correlation(mpq_t numerator, mpq_t denominator, struct oracle *oracle)
{
    mpq_abs(oracle->scratch, numerator);
    mpq_mul(numerator, numerator, oracle->scratch);
    average_terms(denominator, oracle, compute_target_variance);
    average_terms(oracle->scratch, oracle, compute_prediction_variance);
    mpq_mul(denominator, denominator, oracle->scratch);
}

static void normalize_concordance(mpq_t numerator, mpq_t denominator, struct oracle *oracle)
{
    mpq_add(numerator, numerator, numerator);
    mpq_sub(denominator, oracle->y_mean, oracle->p_mean);
    mpq_mul(denominator, denominator, denominator);
    average_terms(oracle->scratch, oracle, compute_target_variance);
    mpq_add(denominator, denominator, oracle->scratch);
    average_terms(oracle->scratch, oracle, compute_prediction_variance);
    mpq_add(denominator, denominator, oracle->scratch);
}

static const struct formula {
    const char *name;
    oracle_term *compute_term;
    void (*make_quotient)(mpq_t numerator, mpq_t denominator, struct oracle *oracle);
    bool is_squared; /* The value is the score times its magnitude. */
} formulas[] = {
    {"mse", compute_squared_error, nullptr, false},
    {"rmse", compute_squared_error, nullptr, true},
    {"mae", compute_absolute_error, nullptr, false},
    {"r2", compute_squared_error, compare_with_variance, false},
    {"bias", compute_error, nullptr, false},
    {"max-error", compute_absolute_error, keep_maximum, false},
    {"wmape", compute_absolute_error, divide_by_targets, false},
    {"explained-variance", compute_error_variance, compare_with_variance, false},
    {"pinball", compute_pinball_loss, nullptr, false},
    {"huber", compute_huber_loss, nullptr, false},
    {"pearson", compute_covariance, square_correlation, true},
    {"concordance", compute_covariance, normalize_concordance, false},
};

static const struct formula *find_formula(const struct contract *contract)
{
    for (size_t i = 0; i < COUNT_OF(formulas); i++)
        if (strcmp(formulas[i].name, contract->definition->name) == 0)
            return &formulas[i];
    return nullptr;
}

bool oracle_has_formula(const struct contract *contract)
{
    return find_formula(contract) != nullptr;
}

static enum error_code evaluate_column(mpq_t value, const struct sample *sample,
                                       const struct contract *contract, size_t column)
{
    const struct formula *formula = find_formula(contract);
    struct oracle oracle = {sample, contract, .column = column};
    enum error_code code = ERROR_BAD_WEIGHTS;
    mpq_t denominator;

    mpq_inits(oracle.y, oracle.p, oracle.parameter, oracle.scratch, oracle.y_mean, oracle.p_mean,
              oracle.total_weight, denominator, nullptr);
    mpq_set_d(oracle.parameter, contract->parameter);
    sum_terms(oracle.total_weight, &oracle, get_one);
    if (mpq_sgn(oracle.total_weight) > 0) {
        average_terms(oracle.y_mean, &oracle, get_target);
        average_terms(oracle.p_mean, &oracle, get_prediction);
        average_terms(value, &oracle, formula->compute_term);
        mpq_set_ui(denominator, 1, 1);
        if (formula->make_quotient)
            formula->make_quotient(value, denominator, &oracle);
        code = mpq_sgn(denominator) == 0 ? ERROR_UNDEFINED_SCORE : ERROR_NONE;
    }
    if (!code)
        mpq_div(value, value, denominator);
    mpq_clears(oracle.y, oracle.p, oracle.parameter, oracle.scratch, oracle.y_mean, oracle.p_mean,
               oracle.total_weight, denominator, nullptr);
    return code;
}

/* Compares `value` with the midpoint between `score` and the next double towards `direction`. */
static int compare_with_boundary(const mpq_t value, double score, double direction, bool is_squared)
{
    double neighbour = nextafter(score, direction);
    mpq_t boundary, step;

    mpq_inits(boundary, step, nullptr);
    mpq_set_d(boundary, score);
    mpq_set_d(step, isinf(neighbour) ? copysign(0x1p971, direction) : neighbour - score);
    mpq_div_2exp(step, step, 1);
    mpq_add(boundary, boundary, step);
    if (is_squared) {
        mpq_abs(step, boundary);
        mpq_mul(boundary, boundary, step);
    }
    int order = mpq_cmp(value, boundary);
    mpq_clears(boundary, step, nullptr);
    return order;
}

static bool is_correctly_rounded(const mpq_t value, double score, bool is_squared)
{
    int below = compare_with_boundary(value, score, -INFINITY, is_squared);
    int above = compare_with_boundary(value, score, INFINITY, is_squared);
    uint64_t bits;

    memcpy(&bits, &score, sizeof bits);
    return (bits % 2 ? below > 0 && above < 0 : below >= 0 && above <= 0) &&
           !signbit(score) == (mpq_sgn(value) >= 0);
}

static bool is_overflow(const mpq_t value, bool is_squared)
{
    return compare_with_boundary(value, DBL_MAX, INFINITY, is_squared) >= 0 ||
           compare_with_boundary(value, -DBL_MAX, -INFINITY, is_squared) <= 0;
}

bool oracle_is_result_correct(const struct sample *sample, const struct contract *contract,
                              enum error_code code, const struct metric_score *score)
{
    bool is_squared = find_formula(contract)->is_squared, is_correct = true;
    bool averages_true_values = strcmp(contract->definition->name, "mse") == 0;
    enum error_code expected_code = ERROR_NONE;
    mpq_t value, mean;

    mpq_inits(value, mean, nullptr);
    for (size_t column = 0; column < sample->column_count; column++) {
        enum error_code column_code = evaluate_column(value, sample, contract, column);
        if (!column_code && is_overflow(value, is_squared))
            column_code = ERROR_SCORE_OVERFLOW;
        if (column_code && (!expected_code || column_code < expected_code))
            expected_code = column_code;
        if (code || column_code)
            continue;
        double output = contract->is_multi_output ? score->outputs[column] : score->score;
        is_correct = is_correct && is_correctly_rounded(value, output, is_squared);
        if (!averages_true_values)
            mpq_set_d(value, output);
        mpq_add(mean, mean, value);
    }
    if (!code && sample->column_count > 1) {
        mpq_set_ui(value, sample->column_count, 1);
        mpq_div(mean, mean, value);
        is_correct = is_correct && is_correctly_rounded(mean, score->score, false);
    }
    mpq_clears(value, mean, nullptr);
    return is_correct && code == expected_code;
}
