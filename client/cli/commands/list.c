/* `list`: prints the artifacts that match the filters, as a table, CSV or JSON Lines. */
#include <stdlib.h>

#include "client/cli/support/artifact_csv.h"
#include "client/cli/support/digest_filter.h"
#include "client/cli/support/json_output.h"
#include "client/cli/support/member.h"
#include "client/cli/support/paginator.h"
#include "client/cli/support/parameters.h"
#include "client/cli/support/table.h"

static constexpr int64_t TABLE_ROWS_DEFAULT = 50;

struct list_filters {
    const struct invocation *invocation;
    struct digest_filter digests;
};

static void put_list_filters(struct pairscore_request *request, const void *context)
{
    const struct list_filters *filters = context;
    const struct invocation *invocation = filters->invocation;

    put_comma_separated_values(request, "status", invocation);
    put_comma_separated_values(request, "reason", invocation);
    put_comma_separated_values(request, "metric", invocation);
    put_option_values(request, "version", invocation);
    put_option_values(request, "evaluation", invocation);
    put_option_values(request, "label", invocation);
    put_comma_separated_values(request, "decision", invocation);
    if (has_option(invocation, "refusals"))
        pairscore_put_text(request, "decision", "rejected");
    digest_filter_put(request, &filters->digests);
    pairscore_put_text(request, "since", get_option(invocation, "since"));
    pairscore_put_text(request, "until", get_option(invocation, "until"));
    pairscore_put_text(request, "as_of", get_option(invocation, "as-of"));
    pairscore_put_bool(request, "newest", has_option(invocation, "newest"));
}

static void add_artifact_row(struct table *table, const struct pairscore_value *artifact)
{
    const struct pairscore_value *replacement = pairscore_get(artifact, "replacement");
    struct short_string replacement_score = member_format_double(replacement, "score");
    bool is_refusal = member_equals(artifact, "kind", "refusal");
    char *labels = member_join_items(artifact, "labels", " ");

    table_add_text(table, member_get_string(artifact, "id"));
    table_add_text(table, member_get_string(artifact, "metric"));
    table_add_text(table, member_format_double(artifact, "score").text);
    table_add_status(table, is_refusal ? "refused" : member_get_string(artifact, "status"));
    table_add_text(table, member_get_string(artifact, "reason"));
    if (replacement && !member_equals(replacement, "status", "valid"))
        table_add_formatted(table, STYLE_PLAIN, "%s (%s)", replacement_score.text,
                            member_get_string(replacement, "status"));
    else
        table_add_text(table, replacement_score.text);
    table_add_text(table, member_get_string(artifact, "metric_version"));
    table_add_text(table, member_get_string(artifact, "evaluation"));
    table_add_formatted(table, STYLE_PLAIN, "%.10s", member_get_score_time(artifact));
    table_add_text(table, labels);
    free(labels);
}

/* Returns the number of artifacts printed. */
static int64_t print_artifacts(struct paginator *paginator, const struct digest_filter *digests)
{
    struct table table = {.titles = STRING_LIST("ID", "METRIC", "SCORE", "STATUS", "REASON",
                                                "REPLACED BY", "VERSION", "EVALUATION", "DATE",
                                                "LABELS")};
    bool is_csv = has_option(paginator->invocation, "csv");
    int64_t printed_count = 0;
    /* Read first, so that a failed request prints no CSV header. */
    const struct pairscore_value *artifact = paginator_read_item(paginator);

    if (is_csv)
        artifact_csv_print_header();
    for (; artifact; artifact = paginator_read_item(paginator)) {
        if (!digest_filter_accepts(digests, artifact)) {
            paginator->remaining_count++;
            continue;
        }
        if (is_csv)
            artifact_csv_print_row(artifact);
        else if (has_option(paginator->invocation, "ids"))
            print_line("%s", member_get_string(artifact, "id"));
        else if (paginator->invocation->is_json)
            print_json_line(artifact);
        else
            add_artifact_row(&table, artifact);
        if (++printed_count % PAGINATOR_PAGE_ITEMS == 0)
            table_flush(&table);
    }
    table_flush(&table);
    return printed_count;
}

static enum exit_status run_list(struct invocation *invocation)
{
    int format_option_count =
        has_option(invocation, "csv") + has_option(invocation, "ids") + invocation->is_json;
    bool is_table = format_option_count == 0;
    int64_t default_limit =
        is_table && !has_option(invocation, "all") ? TABLE_ROWS_DEFAULT : INT64_MAX;
    struct list_filters filters = {.invocation = invocation};
    struct paginator paginator = {
        .invocation = invocation,
        .items_key = "artifacts",
        .put_filters = put_list_filters,
        .filters = &filters,
        .remaining_count = get_integer_option(invocation, "limit", 1, default_limit),
    };

    if (format_option_count > 1)
        die(EXIT_USAGE, "specify only one of --csv, --ids and --json");
    if (has_option(invocation, "refusals") && has_option(invocation, "decision"))
        die(EXIT_USAGE, "specify --refusals or --decision, not both; --refusals is equivalent to "
                        "--decision rejected");
    digest_filter_init(&filters.digests, invocation);
    int64_t printed_count = print_artifacts(&paginator, &filters.digests);
    if (pairscore_get(paginator.page, "next") && !has_option(invocation, "ids"))
        paginator_suggest_next_page(&paginator,
                                    has_option(invocation, "limit")
                                        ? "More rows match. List the next page"
                                        : "More rows match. Add --all, or list the next page");
    else if (printed_count == 0 && is_table)
        print_line("Nothing matches.");
    pairscore_free(paginator.page);
    digest_filter_free(&filters.digests);
    return EXIT_OK;
}

const struct command list_command = {
    .name = "list",
    .synopsis = "",
    .summary = "Find scores and refusals",
    .description = "A score must match every filter. A repeated filter matches any of its values.\n"
                   "The table shows 50 rows per page; --json, --csv and --ids print all rows.\n",
    .options =
        (const struct command_option[]){
            {"status", "A,B", "valid, recomputable, hold or quarantined", true},
            {"reason", "A,B", "reason, such as no_evidence, or a refusal's error code", true},
            {"metric", "A,B", "metric, such as mse", true},
            {"version", "NAME", "version of the metric code", true},
            {"evaluation", "NAME", "name of the evaluation", true},
            {"label", "KEY=VALUE", "label; different keys must all match", true},
            {"input", "INPUT", "scores that used this array", true},
            {"sha256", "DIGEST", "scores that used the array with this digest", true},
            {"since", "TIME", "scored at or after TIME", false},
            {"until", "TIME", "scored at or before TIME", false},
            {"refusals", nullptr, "list refusals instead of scores", false},
            {"decision", "A,B", "accepted, imported or rejected", true},
            {"as-of", "TIME", "use the state of the ledger at TIME", false},
            {"newest", nullptr, "list the newest first", false},
            {"limit", "N", "print at most N rows", false},
            {"all", nullptr, "print all rows of the table", false},
            {"after", "SEQ", "resume from the cursor of a previous page", false},
            {"csv", nullptr, "print CSV for a spreadsheet, with old and new scores", false},
            {"ids", nullptr, "print only the ids, for `amend -` or `retract -`", false},
            {},
        },
    .method = &methods[METHOD_INDEX_artifact_list],
    .tables = TABLES_IN_INPUTS,
    .run = run_list,
};
