/* `status`: prints the state of the daemon and its ledger, as tables or as Prometheus text. */
#include <inttypes.h>

#include "client/cli/support/member.h"
#include "client/cli/support/quantity.h"
#include "client/cli/support/reason_counts.h"
#include "client/cli/support/remote.h"
#include "client/cli/support/table.h"

static struct short_string format_duration_member(const struct pairscore_value *map,
                                                  const char *key)
{
    return format_duration(pairscore_real(pairscore_get(map, key)));
}

static void print_method_statistics(const struct pairscore_value *status)
{
    struct table table = {.titles = STRING_LIST("METHOD", "REQUESTS", "ERRORS", "MEDIAN", "99%"),
                          .indent = 2,
                          .right_aligned_mask = TABLE_ALL_BUT_FIRST_COLUMN};
    const struct pairscore_value *method;

    for (size_t i = 0; (method = member_get_item(status, "methods", i)); i++) {
        if (member_get_integer(method, "requests") == 0)
            continue;
        table_add_text(&table, member_get_string(method, "method"));
        table_add_text(&table, member_format_count(method, "requests").text);
        table_add_text(&table, member_format_count(method, "errors").text);
        table_add_text(&table, format_duration_member(method, "p50_seconds").text);
        table_add_text(&table, format_duration_member(method, "p99_seconds").text);
    }
    print_heading("Requests since the daemon started");
    table_flush(&table);
}

static void print_status(struct invocation *, const struct pairscore_value *status)
{
    struct table table = {.column_count = 2};
    struct reason_counts counts = {};

    table_add_property(&table, "ledger", member_get_string(status, "ledger"));
    table_add_row_header(&table, "entries");
    table_add_formatted(&table, STYLE_PLAIN, "%s in %s, with %s",
                        member_format_count(status, "entries").text,
                        format_byte_size(member_get_integer(status, "ledger_bytes")).text,
                        format_quantity(member_get_integer(status, "refusals"), "refusal").text);
    table_add_property(&table, "head", member_get_string(status, "head"));
    if (pairscore_real(pairscore_get(status, "ahead_seconds")) > 0) {
        table_add_row_header(&table, "clock");
        table_add_formatted(&table, STYLE_RED,
                            "the ledger is %s ahead of the clock, so recent entries are misdated",
                            format_duration_member(status, "ahead_seconds").text);
    }
    table_add_row_header(&table, "daemon");
    table_add_formatted(
        &table, STYLE_PLAIN, "pairscored %s, pid %" PRId64 ", up %s, %s%s",
        member_get_string(status, "version"), member_get_integer(status, "pid"),
        format_duration_member(status, "uptime_seconds").text,
        format_quantity(member_get_integer(status, "connections"), "connection").text,
        member_is_true(status, "retain") ? "" : ", retention disabled");
    table_add_property(&table, "kernel",
                       member_get_string(pairscore_get(status, "runtime"), "kernel"));
    table_flush(&table);
    reason_counts_add(&counts, status);
    reason_counts_print(&counts, "Scores");
    if (counts.row_count > 0)
        print_line("  Still need work: %s (not valid, repaired or retracted)",
                   member_format_count(status, "unresolved").text);
    print_method_statistics(status);
}

static void print_series_metadata(const char *name, const char *type, const char *help)
{
    print_line("# HELP pairscore_%s %s", name, help);
    print_line("# TYPE pairscore_%s %s", name, type);
}

/* Prints the member `key` of each method as a sample. */
static void print_method_samples(const struct pairscore_value *status, const char *name,
                                 const char *extra_labels, const char *key)
{
    const struct pairscore_value *method;

    for (size_t i = 0; (method = member_get_item(status, "methods", i)); i++)
        if (pairscore_get(method, key))
            print_line("pairscore_%s{method=\"%s\"%s} %.15g", name,
                       member_get_string(method, "method"), extra_labels,
                       pairscore_real(pairscore_get(method, key)));
}

static void print_reason_samples(const struct pairscore_value *status, const char *name,
                                 const char *key)
{
    const struct pairscore_value *row;

    for (size_t i = 0; (row = member_get_item(status, key, i)); i++)
        print_line("pairscore_%s{status=\"%s\",reason=\"%s\"} %" PRId64, name,
                   member_get_string(row, "status"), member_get_string(row, "reason"),
                   member_get_integer(row, "count"));
}

/* Every label value is an identifier that the daemon defines, so none needs escaping. */
static void print_prometheus_text(struct invocation *, const struct pairscore_value *status)
{
    static const struct {
        const char *key, *name, *type, *help;
    } series[] = {
        {"uptime_seconds", "uptime_seconds", "gauge", "Time since the daemon started."},
        {"ledger_bytes", "ledger_bytes", "gauge", "Size of the ledger on disk."},
        {"entries", "entries_total", "counter", "Entries in the ledger's chain."},
        {"refusals", "refusals_total", "counter", "Inputs that a contract refused."},
        {"unresolved", "unresolved_artifacts", "gauge",
         "Scores that are not valid, repaired or retracted."},
        {"ahead_seconds", "ahead_seconds", "gauge", "Lead of the last entry over the clock."},
        {"connections", "connections", "gauge", "Open connections."},
        {"buffered_bytes", "buffered_bytes", "gauge", "Memory held by requests and replies."},
    };

    print_series_metadata("info", "gauge", "The daemon's release.");
    print_line("pairscore_info{version=\"%s\"} 1", member_get_string(status, "version"));
    for (size_t i = 0; i < COUNT_OF(series); i++) {
        print_series_metadata(series[i].name, series[i].type, series[i].help);
        print_line("pairscore_%s %.15g", series[i].name,
                   pairscore_real(pairscore_get(status, series[i].key)));
    }
    print_series_metadata("artifacts", "gauge", "Scores by status and reason.");
    print_reason_samples(status, "artifacts", "counts");
    print_series_metadata("repaired_artifacts", "gauge",
                          "Invalid scores that have a valid replacement.");
    print_reason_samples(status, "repaired_artifacts", "repaired");
    print_series_metadata("request_errors_total", "counter", "Requests answered with an error.");
    print_method_samples(status, "request_errors_total", "", "errors");
    print_series_metadata("request_seconds", "summary", "Time to answer a request.");
    print_method_samples(status, "request_seconds", ",quantile=\"0.5\"", "p50_seconds");
    print_method_samples(status, "request_seconds", ",quantile=\"0.99\"", "p99_seconds");
    print_method_samples(status, "request_seconds_sum", "", "seconds");
    print_method_samples(status, "request_seconds_count", "", "requests");
}

static enum exit_status run_status(struct invocation *invocation)
{
    bool is_prometheus = has_option(invocation, "prometheus");

    if (is_prometheus && invocation->is_json)
        die(EXIT_USAGE, "specify --prometheus or --json, not both");
    print_result(invocation, call_method(invocation, begin_request(invocation)),
                 is_prometheus ? print_prometheus_text : print_status);
    return EXIT_OK;
}

const struct command status_command = {
    .name = "status",
    .synopsis = "",
    .summary = "Show counts, latencies, the ledger's size and the head of its chain",
    .options =
        (const struct command_option[]){
            {"prometheus", nullptr, "print the Prometheus text format", false},
            {},
        },
    .method = &methods[METHOD_INDEX_status],
    .run = run_status,
};
