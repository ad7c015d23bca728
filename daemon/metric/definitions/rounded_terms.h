/* rounded_terms.h: what the metrics that sum the term kernel's rounded terms share.
 *
 * Their controls expect the kernel's bits, which may be a few ulp from the true score, so that a
 * SLEEF build with other results cannot serve. */
#ifndef DAEMON_METRIC_DEFINITIONS_ROUNDED_TERMS_H
#define DAEMON_METRIC_DEFINITIONS_ROUNDED_TERMS_H

#include "daemon/metric/definitions/common.h"
#include "daemon/numeric/kernel.h"
#include "daemon/numeric/reference_terms.h"

/* Defines the statistic `variable` over the terms of `kind`. `power` is an expression, which may
 * use the metric's `parameter`. The other arguments initialize further members. */
#define DEFINE_TERM_STATISTIC(variable, kind, power, ...)                                     \
    static void variable##_compute_terms(                                                     \
        const struct block *block, [[maybe_unused]] double parameter, double *restrict terms) \
    {                                                                                         \
        active_kernel->compute_terms(kind, power, block, terms);                              \
    }                                                                                         \
    static void variable##_compute_reference_terms(                                           \
        const struct block *block, [[maybe_unused]] double parameter, double *restrict terms) \
    {                                                                                         \
        compute_reference_terms(kind, power, block, terms);                                   \
    }                                                                                         \
    static const struct statistic variable = {.compute_terms = variable##_compute_terms,      \
                                              .compute_reference_terms =                      \
                                                  variable##_compute_reference_terms,         \
                                              __VA_ARGS__}

/* Widens the tolerance by the error of the terms, which squaring them doubles. */
static inline struct reference_result add_term_tolerance(struct reference_result reference)
{
    reference.tolerance += 2 * REFERENCE_TERM_ERROR_MAX * (reference.value + DBL_MIN);
    return reference;
}

static inline struct reference_result
compute_reference_term_mean(const struct reference_totals *totals)
{
    return add_term_tolerance(compute_reference_mean(totals));
}

/* statistic_reduce_rows as a number in `pool`, which is undefined if a term is non-finite. */
static inline struct number sum_terms(struct rational_pool *pool, const struct statistic *statistic,
                                      double parameter, const struct rows *rows,
                                      long double *reference)
{
    mpq_ptr total = rational_pool_allocate(pool);
    bool is_finite = statistic_reduce_rows(statistic, parameter, rows, total, reference);

    return (struct number){.pool = pool, .exact = is_finite ? total : nullptr};
}

#endif
