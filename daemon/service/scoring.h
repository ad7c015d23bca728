/* scoring.h: converts a result of the metric layer into ledger entries, for scores, parts, merges
 * and recomputations.
 *
 * A method calls scoring_begin, computes `result`, calls scoring_build_artifacts, and then calls
 * scoring_append_artifacts in its write transaction. */
#ifndef DAEMON_SERVICE_SCORING_H
#define DAEMON_SERVICE_SCORING_H

#include "daemon/metric/metric.h"
#include "daemon/service/artifact.h"

struct omission {
    struct slice metric, reason;
};

struct metric_selection {
    struct contract_list contracts;
    bool is_list;          /* The `metric` parameter is a list, so the result is a list too. */
    bool includes_all;     /* It has the name `all`, which implies is_list; see all_metrics.h. */
    struct list omissions; /* Of struct omission. */
};

struct scoring {
    struct metric_selection metric;
    struct entry common; /* The parameters and input metadata that all its entries have. */
    struct metric_result result;

    struct list artifacts; /* Of struct artifact: one per contract, or one refusal or part. */
    size_t appended_count; /* Excludes the artifacts that a retry found in the ledger. */
};

/* Applies the default metric, and validates `id` and `supersedes`. */
[[nodiscard]] bool scoring_begin(struct call *call, struct scoring *scoring);

/* Builds `artifacts` from `refusal`, or from `result` if `refusal` is nullptr. A refusal sets
 * `call->failure`, but the function still returns true, because the refusal must be recorded. */
[[nodiscard]] bool scoring_build_artifacts(struct call *call, struct scoring *scoring,
                                           const struct metric_refusal *refusal);

/* Appends `artifacts` or, on a retry, replaces them with the stored ones. A refusal is appended and
 * returns false; any other failure appends nothing. */
[[nodiscard]] bool scoring_append_artifacts(struct call *call, struct scoring *scoring);

/* Generates a unique id in the call's zone. */
[[nodiscard]] bool scoring_generate_id(struct call *call, struct slice *id);

/* Makes `entry` an ENTRY_SCORE with `result->scores[index]`, which `contract` produced. Fails only
 * if allocation from `zone` fails. */
[[nodiscard]] bool scoring_fill_entry(struct entry *entry, const struct contract *contract,
                                      const struct metric_result *result, size_t index,
                                      msgpack_zone *zone);

#endif
