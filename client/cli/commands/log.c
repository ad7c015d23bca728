/* `log`: prints each artifact's initial status and every status change, in ledger order. */
#include <inttypes.h>

#include "client/cli/support/json_output.h"
#include "client/cli/support/member.h"
#include "client/cli/support/paginator.h"
#include "client/cli/support/table.h"

static void add_event_row(struct table *table, const struct pairscore_value *event)
{
    table_add_formatted(table, STYLE_PLAIN, "%" PRId64, member_get_integer(event, "seq"));
    table_add_text(table, member_format_time(event, "at").text);
    table_add_text(table, member_get_string(event, "by"));
    table_add_text(table, member_get_string(event, "event"));
    table_add_text(table, member_get_string(event, "id"));
    table_add_status(table, member_get_string(event, "status"));
    table_add_text(table, member_get_string(event, "reason"));
    table_add_text(table, member_get_string(event, "previous_reason"));
    table_add_text(table, member_get_string(event, "supersedes"));
    table_add_text(table, member_get_string(event, "note"));
}

static enum exit_status run_log(struct invocation *invocation)
{
    struct table table = {
        .titles = STRING_LIST("SEQ", "TIME", "BY", "EVENT", "ID", "STATUS", "REASON", "PREVIOUS",
                              "SUPERSEDES", "NOTE"),
        .right_aligned_mask = 1,
    };
    struct paginator paginator = {
        .invocation = invocation,
        .items_key = "events",
        .remaining_count = get_integer_option(invocation, "limit", 1, INT64_MAX),
    };
    const struct pairscore_value *event;
    int64_t event_count = 0;

    while ((event = paginator_read_item(&paginator))) {
        if (invocation->is_json)
            print_json_line(event);
        else
            add_event_row(&table, event);
        if (++event_count % PAGINATOR_PAGE_ITEMS == 0)
            table_flush(&table);
    }
    table_flush(&table);
    if (!invocation->is_json) {
        if (event_count == 0)
            print_line("No status has changed.");
        paginator_suggest_next_page(&paginator, "List later changes");
    }
    pairscore_free(paginator.page);
    return EXIT_OK;
}

const struct command log_command = {
    .name = "log",
    .synopsis = "",
    .summary = "List every initial status and status change, oldest first",
    .options =
        (const struct command_option[]){
            {"after", "SEQ", "print only the events after entry SEQ", false},
            {"limit", "N", "print at most N events", false},
            {},
        },
    .method = &methods[METHOD_INDEX_log],
    .run = run_log,
};
