/* input.h: the inputs of scoring and merging. All data is borrowed. */
#ifndef DAEMON_METRIC_INPUT_H
#define DAEMON_METRIC_INPUT_H

#include "schema/adapter.h"
#include "schema/array.h"
#include "schema/ids.h"

struct metric_input {
    struct array target, prediction, weights;
    struct ids target_ids, prediction_ids;
    struct ids group_ids; /* In the target's row order. Only metric_score accepts them. */
    unsigned adapt;       /* The adapters that may be applied. */
};

struct metric_part {
    struct slice sums; /* From metric_sum_part. Clients send these back, so they are validated. */
    struct ids ids;
};

#endif
