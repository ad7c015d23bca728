/* result.h: the outcomes of scoring and merging. Pointers refer to the caller's zone. */
#ifndef DAEMON_METRIC_RESULT_H
#define DAEMON_METRIC_RESULT_H

#include "daemon/metric/contract.h"
#include "schema/error.h"
#include "schema/shape.h"

/* The rows that have one group id. */
struct group {
    uint32_t *rows; /* Ascending indexes into the target. */
    size_t row_count;
};

struct group_score {
    double score;
    const char *undefined_reason; /* Static. If it is set, `score` is meaningless. */
};

struct metric_score {
    const char *refusal; /* Why an optional contract has no score, or nullptr. */
    double score;
    double reference;      /* The scalar reference's value; NaN after a merge. */
    const double *outputs; /* One score per column under a multi-output contract, else nullptr. */
    size_t output_count;
    const struct group_score *groups; /* One for each of the result's groups. */
};

struct metric_result {
    uint64_t n;
    struct shape residual_shape;
    uint64_t residual_count; /* Verified against the kernel's count. */
    unsigned target_adapters, prediction_adapters, weights_adapters; /* The applied adapters. */
    bool ids_checked;
    const struct group *groups; /* In the order of their ids. */
    size_t group_count;
    struct metric_score *scores; /* In the order of the contract list. */
    struct slice sums;           /* Set only by metric_sum_part. */
};

struct metric_refusal {
    struct error error;    /* Lists every validation error, and then the remedy. */
    struct error redacted; /* The same without observation ids and array values, for storage. */
    size_t problem_size;   /* The message's size in bytes, without a remedy that names adapters. */
    unsigned needs;        /* All required adapters if they resolve every error, else 0. */
};

#endif
