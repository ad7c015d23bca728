#include "client/cli/support/listing.h"

#include "client/cli/support/json_output.h"
#include "client/cli/support/member.h"
#include "client/cli/support/remote.h"

void listing_print(struct invocation *invocation, const struct listing *listing)
{
    struct table table = {.titles = listing->titles};
    struct pairscore_value *page = nullptr;
    const struct pairscore_value *item;

    do {
        page = fetch_next_page(invocation, begin_request(invocation), page);
        for (size_t i = 0; (item = member_get_item(page, listing->items_key, i)); i++) {
            if (invocation->is_json)
                print_json_line(item);
            else
                listing->add_row(&table, item);
        }
    } while (pairscore_get(page, "next"));
    pairscore_free(page);
    if (table.cell_count == 0 && !invocation->is_json)
        print_line("There are no %s.", listing->items_key);
    table_flush(&table);
}
