#include "daemon/metric/outcome.h"

#include <math.h>

#include "daemon/numeric/accumulator.h"
#include "daemon/numeric/rounding.h"

bool outcome_refuse(struct outcome *outcome, enum error_code code, size_t column)
{
    if (outcome->refusal && outcome->refusal <= code)
        return false;
    outcome->refusal = code;
    outcome->column = column;
    outcome->invalid_count = 0;
    outcome->domain_violation = nullptr;
    return true;
}

void outcome_set_output(struct outcome *outcome, size_t column, double score)
{
    outcome->outputs[column] = score;
    if (!isfinite(score))
        outcome_refuse(outcome, isnan(score) ? ERROR_UNDEFINED_SCORE : ERROR_SCORE_OVERFLOW,
                       column);
}

static void describe_invalid_rows(const struct outcome *outcome, const char *name,
                                  struct error *error)
{
    bool is_single = outcome->invalid_count == 1;

    if (outcome->domain_violation)
        error_set(error, outcome->refusal, "%s is undefined for %s", name,
                  outcome->domain_violation);
    else
        error_set(error, outcome->refusal, "a term of %s exceeds the range of float64", name);
    error_append(error, " (%s %s, %sat index %zu); correct or remove %s, or use another metric",
                 format_count(outcome->invalid_count).text, is_single ? "row" : "rows",
                 is_single ? "" : "the first ", outcome->first_invalid_row,
                 is_single ? "that row" : "those rows");
}

void outcome_describe_refusal(const struct outcome *outcome, const struct contract *contract,
                              struct error *error)
{
    struct contract_name name = contract_format_name(contract);

    if (outcome->refusal == ERROR_BAD_WEIGHTS) {
        error_set(error, outcome->refusal, "%s", ZERO_WEIGHTS_MESSAGE);
        return;
    }
    if (outcome->invalid_count > 0)
        describe_invalid_rows(outcome, name.text, error);
    else if (outcome->refusal == ERROR_UNDEFINED_SCORE)
        error_set(error, outcome->refusal,
                  "%s%s, so %s would divide by zero; use mse or mae for these rows",
                  contract->is_weighted ? "in the rows of positive weight, " : "",
                  contract->definition->undefined_reason, name.text);
    else
        error_set(error, outcome->refusal,
                  "%s exceeds the range of float64 (about 1.8e308); check for a diverged "
                  "prediction or a placeholder value",
                  name.text);
    if (contract->is_multi_output)
        error_prefix(error, "column %zu", outcome->column);
}

double compute_exact_mean(const double *values, size_t count)
{
    struct accumulator accumulator;
    mpq_t mean;

    for (size_t i = 0; i < count; i++)
        if (!isfinite(values[i]))
            return NAN;
    mpq_init(mean);
    accumulator_init(&accumulator, mean);
    for (size_t i = 0; i < count; i++)
        accumulator_add_product(&accumulator, values[i], 1);
    accumulator_flush(&accumulator);
    mpz_mul_ui(mpq_denref(mean), mpq_denref(mean), count);
    mpq_canonicalize(mean);
    double rounded = round_rational(mean);
    mpq_clear(mean);
    return rounded;
}
