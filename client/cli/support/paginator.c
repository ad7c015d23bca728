#include "client/cli/support/paginator.h"

#include <inttypes.h>

#include "client/cli/support/member.h"
#include "client/cli/support/remote.h"
#include "client/cli/support/suggest.h"
#include "client/lib/client.h"

/* `log` always returns a `next` cursor, so an empty page also ends the iteration. */
static bool is_on_last_page(const struct paginator *paginator)
{
    return paginator->page && (!pairscore_get(paginator->page, "next") ||
                               !member_get_item(paginator->page, paginator->items_key, 0));
}

static void prefetch_page(struct paginator *paginator)
{
    struct invocation *invocation = paginator->invocation;
    int64_t remaining_count = paginator->remaining_count;

    if (paginator->has_pending_request || remaining_count <= 0 || is_on_last_page(paginator))
        return;
    struct pairscore_request *request = begin_request(invocation);

    if (paginator->put_filters)
        paginator->put_filters(request, paginator->filters);
    pairscore_put_integer(request, "limit",
                          remaining_count < PAGINATOR_PAGE_ITEMS ? remaining_count
                                                                 : PAGINATOR_PAGE_ITEMS);
    if (paginator->page)
        pairscore_put_value(request, "after", pairscore_get(paginator->page, "next"));
    else if (has_option(invocation, "after"))
        pairscore_put_integer(request, "after", get_integer_option(invocation, "after", 0, 0));
    pairscore_send(get_client(invocation), request);
    client_flush(get_client(invocation));
    paginator->has_pending_request = true;
}

static void receive_page(struct paginator *paginator)
{
    struct pairscore_error error;

    pairscore_free(paginator->page);
    paginator->page = pairscore_receive(get_client(paginator->invocation), &error);
    if (!paginator->page)
        die_with_error(paginator->invocation, &error, nullptr);
    paginator->remaining_count -=
        (int64_t)pairscore_count(pairscore_get(paginator->page, paginator->items_key));
    paginator->item_index = 0;
    paginator->has_pending_request = false;
}

const struct pairscore_value *paginator_read_item(struct paginator *paginator)
{
    while (!member_get_item(paginator->page, paginator->items_key, paginator->item_index)) {
        prefetch_page(paginator);
        if (!paginator->has_pending_request)
            return nullptr;
        receive_page(paginator);
        prefetch_page(paginator);
    }
    return member_get_item(paginator->page, paginator->items_key, paginator->item_index++);
}

void paginator_suggest_next_page(const struct paginator *paginator, const char *caption)
{
    char cursor[24];

    snprintf(cursor, sizeof cursor, "%" PRId64, member_get_integer(paginator->page, "next"));
    suggest_rerun(paginator->invocation, stderr, caption, "after", cursor);
}
