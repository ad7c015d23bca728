/* parameters.h: copies operands and options into a request as list parameters. An empty list is
 * omitted. */
#ifndef CLIENT_CLI_SUPPORT_PARAMETERS_H
#define CLIENT_CLI_SUPPORT_PARAMETERS_H

#include "client/cli/support/invocation.h"
#include "client/lib/pairscore.h"

void put_operands(struct pairscore_request *request, const char *key,
                  const struct invocation *invocation);

/* Puts one item per occurrence of the option `name`, under the key `name`. */
void put_option_values(struct pairscore_request *request, const char *name,
                       const struct invocation *invocation);

/* Like put_option_values, but also splits each value at commas and trims the items. */
void put_comma_separated_values(struct pairscore_request *request, const char *name,
                                const struct invocation *invocation);

#endif
