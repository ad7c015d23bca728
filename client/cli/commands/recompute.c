/* `recompute`: rescores retained pairs page by page, and prints the combined result. */
#include "client/cli/support/json_output.h"
#include "client/cli/support/member.h"
#include "client/cli/support/next_step.h"
#include "client/cli/support/parameters.h"
#include "client/cli/support/quantity.h"
#include "client/cli/support/remote.h"
#include "client/cli/support/suggest.h"
#include "client/cli/support/table.h"
#include "client/lib/request.h"
#include "client/lib/value.h"
#include "schema/adapter.h"

static constexpr int64_t PAGE_ARTIFACTS = 200;
static constexpr int64_t TABLE_ROWS_MAX = 50;

/* The recomputed artifacts, or the skipped artifacts, of all pages. */
struct outcome_list {
    int64_t count;
    void (*add_row)(struct table *table, const struct pairscore_value *item);
    struct table table; /* The first TABLE_ROWS_MAX items. */
    /* Under --json, all items go to a temporary file instead, so that memory use is bounded. */
    FILE *json_file;
    struct json_writer json_writer;
};

struct recomputation {
    struct invocation *invocation;
    struct outcome_list recomputed, skipped;
    struct outcome_list unexplained; /* Under --json, these stay in `skipped`. */
    int64_t already_replaced_count;

    unsigned required_adapters; /* Of the skipped artifacts. */
};

static void add_recomputed_row(struct table *table, const struct pairscore_value *item)
{
    table_add_text(table, member_get_string(item, "id"));
    table_add_text(table, member_get_string(item, "metric"));
    table_add_text(table, member_format_double(item, "previous_score").text);
    table_add_formatted(table, STYLE_BOLD, "%s", member_format_double(item, "score").text);
    table_add_formatted(table,
                        member_equals(item, "explains", "neither") ? STYLE_YELLOW : STYLE_PLAIN,
                        "%s", member_get_string(item, "explains"));
    table_add_text(table, member_get_string(item, "replacement"));
}

static void add_skipped_row(struct table *table, const struct pairscore_value *item)
{
    table_add_property(table, member_get_string(item, "id"), member_get_string(item, "why"));
}

static void add_unexplained_row(struct table *table, const struct pairscore_value *item)
{
    table_add_text(table, member_get_string(item, "id"));
    table_add_text(table, member_format_double(item, "previous_score").text);
    table_add_text(table, member_format_double(item, "score").text);
}

static void append_outcome(struct outcome_list *list, const struct pairscore_value *item)
{
    if (list->json_file)
        json_write_value(&list->json_writer, value_get_object(item));
    else if (list->count < TABLE_ROWS_MAX)
        list->add_row(&list->table, item);
    list->count++;
}

static void append_page(struct recomputation *recomputation, const struct pairscore_value *page)
{
    const struct pairscore_value *item;

    for (size_t i = 0; (item = member_get_item(page, "recomputed", i)); i++)
        append_outcome(&recomputation->recomputed, item);
    for (size_t i = 0; (item = member_get_item(page, "skipped", i)); i++) {
        bool is_unexplained =
            member_is_true(item, "unexplained") && !recomputation->invocation->is_json;
        if (!is_unexplained)
            recomputation->required_adapters |= member_get_adapters(item, "needs");
        append_outcome(is_unexplained ? &recomputation->unexplained : &recomputation->skipped,
                       item);
    }
    recomputation->already_replaced_count += member_get_integer(page, "already");
}

static struct reason_counts fetch_ledger_counts(struct invocation *invocation)
{
    struct pairscore_value *status = call_method(invocation, pairscore_request("status"));
    struct reason_counts counts = {};

    reason_counts_add(&counts, status);
    pairscore_free(status);
    return counts;
}

static void recompute_all_pages(struct recomputation *recomputation)
{
    struct invocation *invocation = recomputation->invocation;
    unsigned adapters = get_adapters_option(invocation, "adapt");
    struct reason_counts counts = fetch_ledger_counts(invocation);
    int64_t recomputable_count = reason_counts_get_total(&counts, "recomputable");
    struct pairscore_value *page = nullptr;

    do {
        int64_t processed_count = recomputation->recomputed.count + recomputation->skipped.count +
                                  recomputation->unexplained.count +
                                  recomputation->already_replaced_count;
        struct pairscore_request *request = begin_request(invocation);

        progress_show("Recomputing", (double)processed_count / (double)(recomputable_count + 1),
                      (size_t)processed_count, "scores");
        put_operands(request, "ids", invocation);
        request_put_adapters(request, "adapt", adapters);
        pairscore_put_text(request, "reason", get_option(invocation, "reason"));
        if (has_option(invocation, "unexplained"))
            pairscore_put_bool(request, "unexplained", true);
        pairscore_put_bool(request, "dry_run", has_option(invocation, "dry-run"));
        if (invocation->operand_count == 0)
            pairscore_put_integer(request, "limit", PAGE_ARTIFACTS);
        page = fetch_next_page(invocation, request, page);
        append_page(recomputation, page);
    } while (pairscore_get(page, "next"));
    pairscore_free(page);
    progress_clear();
}

static void print_outcomes(struct outcome_list *list, const char *title)
{
    if (list->count > 0)
        print_heading(title);
    table_flush(&list->table);
    if (list->count > TABLE_ROWS_MAX)
        print_line("  and %s more; --json prints all of them",
                   format_count((uint64_t)(list->count - TABLE_ROWS_MAX)).text);
}

static void print_recomputation(struct recomputation *recomputation)
{
    struct invocation *invocation = recomputation->invocation;
    bool is_dry_run = has_option(invocation, "dry-run");
    unsigned enabled_adapters = get_adapters_option(invocation, "adapt");
    struct reason_counts counts = fetch_ledger_counts(invocation);

    print_line(
        "%s %s; %s skipped, %s already replaced.", is_dry_run ? "Would recompute" : "Recomputed",
        format_quantity(recomputation->recomputed.count, "score").text,
        format_count((uint64_t)(recomputation->skipped.count + recomputation->unexplained.count))
            .text,
        format_count((uint64_t)recomputation->already_replaced_count).text);
    print_outcomes(&recomputation->recomputed, is_dry_run ? "To be recomputed" : "Recomputed");
    print_outcomes(&recomputation->skipped, "Skipped");
    print_outcomes(&recomputation->unexplained, "Skipped as unexplained");
    if (recomputation->unexplained.count > 0)
        print_paragraph(
            stdout, 2,
            "No formula gives the old score from these pairs, so a retained file may belong to "
            "another run. Amend the score with the correct file, or with batch_size=N if it is a "
            "mean over batches. If the files are correct, run `recompute ID --reason TEXT`, or "
            "`recompute --unexplained --reason TEXT` for all.");
    reason_counts_print(&counts, "All scores in the ledger");
    if (recomputation->required_adapters & ~enabled_adapters)
        suggest_rerun(invocation, stdout,
                      "Next, if their rows correspond one to one, enable the adapters", "adapt",
                      format_adapters(recomputation->required_adapters | enabled_adapters).text);
    else if (is_dry_run && recomputation->recomputed.count > 0)
        suggest_rerun(invocation, stdout, "Nothing was written. Next, recompute them", "dry-run",
                      nullptr);
    else if (!suggest_version_registration(invocation, &counts))
        suggest_report(invocation);
}

static struct json_writer *open_json_file(struct outcome_list *list)
{
    list->json_file = tmpfile();
    if (!list->json_file)
        die(EXIT_FAULT, "cannot create a temporary file in " P_tmpdir ": %m");
    list->json_writer = make_json_writer(list->json_file);
    return &list->json_writer;
}

static void print_and_close_file(FILE *file)
{
    if (fseek(file, 0, SEEK_SET) != 0 || ferror(file))
        die(EXIT_FAULT, "cannot write a temporary file in " P_tmpdir ": %m");
    for (int byte; (byte = getc_unlocked(file)) != EOF;)
        putchar_unlocked(byte);
    fclose(file);
}

/* Both lists grow with each page, so the JSON object is written in two halves, which are split
 * between the key "skipped" and its value. */
static void recompute_as_json(struct recomputation *recomputation)
{
    struct json_writer *first_half = open_json_file(&recomputation->recomputed);
    struct json_writer *second_half = open_json_file(&recomputation->skipped);

    json_begin_object(first_half);
    json_begin_array(json_write_key(first_half, "recomputed"));
    json_begin_array(second_half);
    recompute_all_pages(recomputation);
    json_end_array(first_half);
    json_write_key(first_half, "skipped");
    json_end_array(second_half);
    json_write_integer(json_write_key(second_half, "already"),
                       recomputation->already_replaced_count);
    json_write_value(json_write_key(second_half, "next"), nullptr);
    json_end_object(second_half);

    print_and_close_file(recomputation->recomputed.json_file);
    print_and_close_file(recomputation->skipped.json_file);
    putchar('\n');
}

static enum exit_status run_recompute(struct invocation *invocation)
{
    const char *const *titles = STRING_LIST("ID", "METRIC", "OLD", "NEW", "OLD MATCHES", "NEW ID");
    struct recomputation recomputation = {
        .invocation = invocation,
        .recomputed = {.add_row = add_recomputed_row, .table = {.titles = titles, .indent = 2}},
        .unexplained = {.add_row = add_unexplained_row,
                        .table = {.titles = STRING_LIST("ID", "OLD", "PAIR GIVES"), .indent = 2}},
        .skipped = {.add_row = add_skipped_row, .table = {.column_count = 2, .indent = 2}},
    };

    if (invocation->is_json) {
        recompute_as_json(&recomputation);
    } else {
        recompute_all_pages(&recomputation);
        print_recomputation(&recomputation);
    }
    return EXIT_OK;
}

const struct command recompute_command = {
    .name = "recompute",
    .synopsis = "[ID...]",
    .operands_max = SIZE_MAX,
    .summary = "Rescore retained pairs, each as a new score that supersedes the old",
    .description =
        "Without IDs, it processes every recomputable score. It is idempotent.\n"
        "It skips a score that its pair does not explain. With IDs and --reason, it also\n"
        "recomputes unexplained, contradicted and retracted imports.\n",
    .options =
        (const struct command_option[]){
            {"adapt", "A,B", "adapters to enable: column, widen, align", true},
            {"reason", "TEXT", "reason to record; with IDs, overrides a skip", false},
            {"unexplained", nullptr, "with --reason, include all unexplained scores", false},
            {"dry-run", nullptr, "show the new scores, but write nothing", false},
            {},
        },
    .method = &methods[METHOD_INDEX_artifact_recompute],
    .run = run_recompute,
};
