/* groups.h: scores each group of a pair's rows, in time linear in the number of rows. */
#ifndef DAEMON_METRIC_GROUPS_H
#define DAEMON_METRIC_GROUPS_H

#include "daemon/metric/pair_view.h"
#include "daemon/metric/result.h"
#include "schema/ids.h"

/* `result` has the scores of `pair` under `list`, and `group_ids` has one id per row of the target.
 * Stores `result->groups`, and the `groups` of each score without a refusal. Fails with too_large
 * beyond GROUPS_MAX or GROUP_RESULT_BYTES_MAX, and otherwise as plan_evaluate does. */
[[nodiscard]] bool score_groups(const struct contract_list *list, const struct pair_view *pair,
                                const struct ids *group_ids, msgpack_zone *zone,
                                struct metric_result *result, struct error *error);

#endif
