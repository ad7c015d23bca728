/* score.h: scores a pair in one call, or in parts that are merged later. */
#ifndef DAEMON_METRIC_SCORE_H
#define DAEMON_METRIC_SCORE_H

#include "daemon/metric/input.h"
#include "daemon/metric/result.h"

/* Scores under every listed contract, or under none. Fails with a refusal code; with bad_request
 * for an invalid combination of weights, ids and contracts; or with internal if a score does not
 * match the scalar reference. */
[[nodiscard]] bool metric_score(const struct contract_list *list, const struct metric_input *input,
                                msgpack_zone *zone, struct metric_result *result,
                                struct metric_refusal *refusal);

/* Validates one batch like metric_score, and stores its exact sums instead of scores. Checks that
 * depend on all rows (a constant target, all-zero weights, overflow) are deferred to the merge.
 * Fails with bad_request for a contract that is not mergeable. */
[[nodiscard]] bool metric_sum_part(const struct contract_list *list,
                                   const struct metric_input *input, msgpack_zone *zone,
                                   struct metric_result *result, struct metric_refusal *refusal);

/* The scores are bit-identical to those of metric_score on all rows. Fails with length_mismatch if
 * the parts do not total `expected_row_count` rows; with id_mismatch if an id is in two parts or
 * only some parts have ids; or with bad_request if the sums are malformed or lack one that a
 * contract needs. */
[[nodiscard]] bool metric_merge(const struct contract_list *list, const struct metric_part *parts,
                                size_t part_count, uint64_t expected_row_count, msgpack_zone *zone,
                                struct metric_result *result, struct metric_refusal *refusal);

#endif
