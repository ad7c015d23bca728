/* group_table.h: prints the scores of an artifact's groups. */
#ifndef CLIENT_CLI_SUPPORT_GROUP_TABLE_H
#define CLIENT_CLI_SUPPORT_GROUP_TABLE_H

#include "client/cli/support/invocation.h"
#include "client/lib/pairscore.h"

/* Prints the worst groups and the first undefined ones, or nothing if `artifact` has no `groups`.
 * Requests the metric's direction from the daemon, and exits if that fails. */
void print_worst_groups(struct invocation *invocation, const struct pairscore_value *artifact);

#endif
