/* listing.h: prints every page of the command's list method, as a table or as JSON Lines. */
#ifndef CLIENT_CLI_SUPPORT_LISTING_H
#define CLIENT_CLI_SUPPORT_LISTING_H

#include "client/cli/support/invocation.h"
#include "client/cli/support/table.h"
#include "client/lib/pairscore.h"

struct listing {
    const char *items_key; /* The result's list member. Also the plural noun for its items. */
    const char *const *titles;
    void (*add_row)(struct table *table, const struct pairscore_value *item);
};

void listing_print(struct invocation *invocation, const struct listing *listing);

#endif
