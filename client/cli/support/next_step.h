/* next_step.h: suggests the next command of a recovery, from the counts of artifacts by reason. */
#ifndef CLIENT_CLI_SUPPORT_NEXT_STEP_H
#define CLIENT_CLI_SUPPORT_NEXT_STEP_H

#include "client/cli/support/invocation.h"
#include "client/cli/support/reason_counts.h"

/* Suggests `version add` for the versions of recent `unknown_version` artifacts. Returns false, and
 * prints nothing, if there are none. */
bool suggest_version_registration(struct invocation *invocation,
                                  const struct reason_counts *counts);

void suggest_report(const struct invocation *invocation);

void suggest_next_step(struct invocation *invocation, const struct reason_counts *counts);

/* Prints the `changed` and `counts` members of `result`, and suggests the next step. */
void print_reclassification(struct invocation *invocation, const struct pairscore_value *result);

#endif
