/* definition.h: what a base metric declares. The planner derives its weighted and multi-output
 * forms, its parts and its scores on subsets of rows. */
#ifndef DAEMON_METRIC_DEFINITION_H
#define DAEMON_METRIC_DEFINITION_H

#include "daemon/metric/reference.h"
#include "daemon/metric/statistic.h"
#include "daemon/numeric/number.h"

constexpr size_t DEFINITION_STATISTICS_MAX = 6;

enum direction {
    BETTER_LOWER,
    BETTER_HIGHER,
    BETTER_ZERO,
};

enum accuracy {
    ACCURACY_EXACT,        /* The true value, rounded once. */
    ACCURACY_REPRODUCIBLE, /* From the exact sum of rounded terms. */
};

struct parameter {
    const char *name;  /* For example "alpha"; nullptr if the metric has no parameter. */
    const char *range; /* Completes "alpha must be ...". */
    bool (*is_valid)(double value); /* `value` is finite. */
    double alias_default;           /* scikit-learn's default, for the alias without `@`. */
};

/* The statistics of one column, all as balls or all as rationals. */
struct totals {
    struct number count; /* The number of rows, or the sum of their weights. It is positive. */
    struct number sums[DEFINITION_STATISTICS_MAX]; /* In the order of definition.statistics. */
    struct number parameter, one;
};

/* The same from the scalar reference. */
struct reference_totals {
    long double count, sums[DEFINITION_STATISTICS_MAX];
    double parameter;
    uint64_t term_count; /* The number of rows. */
};

/* The input of a metric that needs all rows. They are in its domain. */
struct column {
    struct rows rows;
    double parameter;
    struct totals totals; /* As rationals. */
    struct reference_totals reference_totals;
};

struct definition {
    const char *name;    /* For example "mse". */
    const char *alias;   /* scikit-learn's function name, or nullptr. */
    const char *formula; /* The unweighted score of one column, as text. */
    const char *refuses; /* What it refuses that other metrics accept, or nullptr. */
    enum direction better;
    enum accuracy accuracy;
    double lowest, highest; /* The range of possible finite scores. */
    struct parameter parameter;
    bool is_unweighted_only;
    bool pools_columns; /* The multi-output mean is finished from the totals of all columns. */

    const struct statistic *statistics[DEFINITION_STATISTICS_MAX];

    /* Optional, and called only after a term was non-finite. Returns nullptr for a row in the
     * domain, and otherwise a noun phrase such as "a target of 0". */
    const char *(*check_domain)(double target, double prediction, double parameter);

    /* Why a score is undefined, for example "the target is constant". */
    const char *undefined_reason;

    /* A mergeable metric has these two, which are independent implementations of its formula. */
    struct number (*finish)(const struct totals *totals);
    struct reference_result (*compute_reference)(const struct reference_totals *totals);

    /* Any other metric has this one. It stores NaN for an undefined score and infinity on overflow,
     * and fails only if memory allocation fails. */
    bool (*score_column)(const struct column *column, double *score,
                         struct reference_result *reference);

    /* Optional: the score of every prediction against every target, in O(n log n) time, or NaN. The
     * rows are unweighted, and at most UINT32_MAX. Fails only if memory allocation fails. */
    bool (*compute_all_pairs)(const struct rows *rows, double parameter, double *score);

    const struct control *controls;
    size_t control_count;
};

static inline size_t definition_count_statistics(const struct definition *definition)
{
    size_t count = 0;

    while (count < DEFINITION_STATISTICS_MAX && definition->statistics[count])
        count++;
    return count;
}

/* sums[0] / count, and its square root. */
struct number finish_mean(const struct totals *totals);
struct number finish_root_mean(const struct totals *totals);
struct reference_result compute_reference_mean(const struct reference_totals *totals);
struct reference_result compute_reference_root_mean(const struct reference_totals *totals);

/* The sum of squares about the mean, from the sum and the sum of squares about any pivot. With
 * u = 2^-53, cancellation makes the reference's error up to 4 (n + 3) u times `squares`. */
struct number compute_total_squares(struct number sum, struct number squares, struct number count);
long double compute_reference_total_squares(long double sum, long double squares,
                                            long double count);

#endif
