/* controls.h: the release controls, known-answer tests that must pass before anything is scored. */
#ifndef DAEMON_METRIC_CONTROLS_H
#define DAEMON_METRIC_CONTROLS_H

#include "schema/array.h"

struct control {
    const char *name;
    struct array target, prediction, weights; /* Weights select the weighted form. */
    double parameter;
    bool is_multi_output;
    unsigned adapt;
    enum error_code refusal; /* The expected error code. */
    double score;            /* The expected score, if `refusal` is ERROR_NONE. */
};

/* Runs every metric's controls on the active kernel, and stores the number that passed. Stops at
 * the first failure, with ERROR_INTERNAL. */
[[nodiscard]] bool controls_run_all(size_t *passed_count, struct error *error);

#endif
