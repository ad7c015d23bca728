/* paginator.h: iterates over the items of the command's paginated method, starting at --after.
 *
 * Each page is prefetched, so the daemon reads it while the command prints the previous one. No
 * other call may be made on the client until the iteration ends. */
#ifndef CLIENT_CLI_SUPPORT_PAGINATOR_H
#define CLIENT_CLI_SUPPORT_PAGINATOR_H

#include "client/cli/support/invocation.h"
#include "client/lib/pairscore.h"

static constexpr int64_t PAGINATOR_PAGE_ITEMS = 1000;

struct paginator {
    struct invocation *invocation;
    const char *items_key; /* The result's list member. */
    /* Puts every parameter except `limit` and `after`. May be nullptr. */
    void (*put_filters)(struct pairscore_request *request, const void *filters);
    const void *filters;
    /* The number of items still to request. The caller increments it for an item it discards. */
    int64_t remaining_count;

    struct pairscore_value *page; /* The current page. The caller frees the last one. */
    size_t item_index;
    bool has_pending_request;
};

/* Returns the next item, valid until the next call, or nullptr at the end. Exits on failure. */
const struct pairscore_value *paginator_read_item(struct paginator *paginator);

/* Suggests the current command with --after set to the last page's cursor. */
void paginator_suggest_next_page(const struct paginator *paginator, const char *caption);

#endif
