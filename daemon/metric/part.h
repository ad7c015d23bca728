/* part.h: serializes a pair's exact statistics, and scores any number of such parts together. */
#ifndef DAEMON_METRIC_PART_H
#define DAEMON_METRIC_PART_H

#include "daemon/metric/input.h"
#include "daemon/metric/pair_view.h"
#include "daemon/metric/plan.h"

/* Also stores the references of the plan's outputs. `*encoded` is invalid if an outcome is refused,
 * which happens only for a non-finite term. Fails like plan_evaluate. */
[[nodiscard]] bool part_encode(struct plan *plan, const struct pair_view *pair,
                               struct slice *encoded, struct error *error);

/* Parts whose headers have been read. */
struct part_set {
    struct part_reader *readers;
    size_t count, column_count;
    uint64_t row_count;
};

/* The encoded sums are untrusted. These fail with bad_request if the sums are malformed or lack a
 * statistic that a contract needs, and with bad_shape if the parts' column counts differ. `count`
 * must be positive. */
[[nodiscard]] bool part_set_open(struct part_set *set, const struct contract_list *list,
                                 const struct metric_part *parts, size_t count, msgpack_zone *zone,
                                 struct error *error);
[[nodiscard]] bool part_set_score(struct part_set *set, struct plan *plan, struct error *error);

#endif
