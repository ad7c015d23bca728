/* group_scores.h: the `groups` of an artifact.
 *
 * They can take megabytes, so they are stored as values (ledger/values.h), which no search reads.
 * The stored bytes are the artifact's id, which keeps artifacts from sharing them, followed by the
 * encoded list. The score of a one-row group reveals that row, so only the artifact's creator and
 * admins may read them, and a daemon that retains no values does not store them. */
#ifndef DAEMON_SERVICE_GROUP_SCORES_H
#define DAEMON_SERVICE_GROUP_SCORES_H

#include "daemon/metric/metric.h"
#include "daemon/service/artifact.h"

/* Sets `artifact->groups` and the entry's description of them. The entry must have its id. Fails
 * with bad_request if a string in `group_ids` is not a valid name. */
[[nodiscard]] bool group_scores_encode(struct call *call, const struct ids *group_ids,
                                       const struct metric_result *result,
                                       const struct metric_score *score, struct artifact *artifact);

/* Both do nothing for an artifact without groups. The first is optional, and must run on a pool;
 * see ledger/upload.h. The second requires a transaction. */
[[nodiscard]] bool group_scores_upload(struct call *call, const struct artifact *artifact);
void group_scores_store(struct call *call, const struct artifact *artifact);

/* Sets `artifact->groups` or, if the artifact has groups that cannot be returned, a static
 * `*unavailable_reason`. Requires a transaction. */
[[nodiscard]] bool group_scores_load(struct call *call, struct artifact *artifact,
                                     struct slice *unavailable_reason);

#endif
