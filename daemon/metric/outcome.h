/* outcome.h: one contract's score on a set of rows, or the reason that it has none. */
#ifndef DAEMON_METRIC_OUTCOME_H
#define DAEMON_METRIC_OUTCOME_H

#include "daemon/metric/contract.h"

constexpr char ZERO_WEIGHTS_MESSAGE[] =
    "the weights are all zero, but at least one must be positive";

struct outcome {
    /* ERROR_NONE, ERROR_BAD_WEIGHTS (all are 0), ERROR_UNDEFINED_SCORE or ERROR_SCORE_OVERFLOW. */
    enum error_code refusal;
    double score;
    struct reference_result reference;
    double *outputs; /* One per column, also for a single column. */
    struct reference_result *output_references;

    /* The location of the refusal's cause. */
    size_t column;
    size_t invalid_count, first_invalid_row; /* The rows of `column` with a non-finite term. */
    const char *domain_violation;            /* nullptr if those terms overflow. */
};

/* Records the first refusal of the highest precedence. Returns whether that is this one. */
bool outcome_refuse(struct outcome *outcome, enum error_code code, size_t column);

/* Stores a column's score, and refuses one that is NaN or infinite. */
void outcome_set_output(struct outcome *outcome, size_t column, double score);

/* Stores the code and message of the outcome's refusal. The message quotes no array value. */
void outcome_describe_refusal(const struct outcome *outcome, const struct contract *contract,
                              struct error *error);

/* The correctly rounded mean of `count` > 0 values, or NaN if one is non-finite. */
double compute_exact_mean(const double *values, size_t count);

#endif
