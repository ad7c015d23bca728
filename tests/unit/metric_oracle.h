/* metric_oracle.h: expected sums and scores, in GMP's rational arithmetic. */
#ifndef TESTS_UNIT_METRIC_ORACLE_H
#define TESTS_UNIT_METRIC_ORACLE_H

#include <gmp.h>

#include "tests/unit/metric_sample.h"

/* `reduction` must be a sum. */
void oracle_reduce(mpq_t total, enum reduction reduction, const struct differences *rows);

/* True for the exact, mergeable metrics. The end-to-end tests have an oracle for the others. */
bool oracle_has_formula(const struct contract *contract);

/* Whether `code` or, if that is ERROR_NONE, the score and each output is correct. */
bool oracle_is_result_correct(const struct sample *sample, const struct contract *contract,
                              enum error_code code, const struct metric_score *score);

#endif
