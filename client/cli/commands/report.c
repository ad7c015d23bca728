/* `report`: writes the page of client/web as one HTML file, with the ledger's data embedded as
 * JSON. The page's script computes every summary from that data. */
#include "client/cli/support/json_output.h"
#include "client/cli/support/member.h"
#include "client/cli/support/output.h"
#include "client/cli/support/output_file.h"
#include "client/cli/support/paginator.h"
#include "client/cli/support/quantity.h"
#include "client/cli/support/remote.h"
#include "client/lib/value.h"
#include "schema/timestamp.h"

static const char page_template[] = {
#embed "client/web/page.html" suffix(, 0)
};
static const char page_style[] = {
#embed "client/web/style.css" suffix(, 0)
};
static const char page_script[] = {
#embed "client/web/script.js" suffix(, 0)
};

/* The start of page.html. An existing file is overwritten only if it starts with this. */
static constexpr char REPORT_SIGNATURE[] = "<!DOCTYPE html>\n<!-- A pairscore report. -->";

/* Each artifact is an array of these members, which is smaller than an object. */
static const char *const artifact_columns[] = {
    "id",     "kind",  "metric",     "evaluation",    "metric_version", "status",
    "reason", "score", "supersedes", "superseded_by", "replacement",    "labels"};

static void write_column_names(struct json_writer *writer)
{
    json_begin_array(writer);
    for (size_t i = 0; i < COUNT_OF(artifact_columns); i++)
        json_write_string(writer, artifact_columns[i]);
    json_end_array(writer);
}

static void write_artifact(struct json_writer *writer, const struct pairscore_value *artifact)
{
    json_begin_array(writer);
    for (size_t i = 0; i < COUNT_OF(artifact_columns); i++)
        json_write_value(writer, value_get_object(pairscore_get(artifact, artifact_columns[i])));
    json_end_array(writer);
}

static void put_snapshot_time(struct pairscore_request *request, const void *snapshot_time)
{
    pairscore_put_text(request, "as_of", snapshot_time);
}

/* Returns the number of artifacts written. */
static int64_t write_artifacts(struct json_writer *writer, struct invocation *invocation,
                               const char *snapshot_time, int64_t entry_count)
{
    struct paginator paginator = {
        .invocation = invocation,
        .items_key = "artifacts",
        .put_filters = put_snapshot_time,
        .filters = snapshot_time,
        .remaining_count = INT64_MAX,
    };
    const struct pairscore_value *artifact;
    int64_t artifact_count = 0;

    json_begin_array(writer);
    while ((artifact = paginator_read_item(&paginator))) {
        write_artifact(writer, artifact);
        artifact_count++;
        progress_show("Reading", (double)member_get_integer(artifact, "seq") / (double)entry_count,
                      (size_t)artifact_count, "scores");
    }
    json_end_array(writer);
    pairscore_free(paginator.page);
    return artifact_count;
}

/* Returns `requested_time`, or `current_time` if it is nullptr or later. Today's date is later,
 * since it means the end of the day, and entries up to then can still be appended. */
static const char *choose_snapshot_time(const char *requested_time, const char *current_time)
{
    struct time_range requested, current;
    struct error ignored;

    if (!requested_time)
        return current_time;
    bool is_future = timestamp_parse(slice_from_string(current_time), &current, &ignored) &&
                     timestamp_parse(slice_from_string(requested_time), &requested, &ignored) &&
                     requested.last > current.last;
    return is_future ? current_time : requested_time;
}

/* Writes the `ReportData` of script.js, and returns the number of artifacts. Every request uses the
 * same `as_of`, so the data is consistent despite concurrent writes. */
static int64_t write_report_data(FILE *file, struct invocation *invocation)
{
    struct pairscore_value *ping = call_method(invocation, pairscore_request("ping"));
    const char *snapshot_time =
        choose_snapshot_time(get_option(invocation, "as-of"), member_get_string(ping, "now"));
    struct pairscore_request *status_request = pairscore_request("status");

    put_snapshot_time(status_request, snapshot_time);
    struct pairscore_value *status = call_method(invocation, status_request);
    struct pairscore_value *contracts = call_method(invocation, pairscore_request("contracts"));
    const char *last_slash = strrchr(member_get_string(status, "ledger"), '/');
    struct json_writer writer = make_json_writer(file);

    json_begin_object(&writer);
    json_write_string(json_write_key(&writer, "as_of"), snapshot_time);
    json_write_string(json_write_key(&writer, "ledger"), last_slash ? last_slash + 1 : "");
    copy_json_member(&writer, status, "entries");
    copy_json_member(&writer, status, "head");
    copy_json_member(&writer, contracts, "contracts");
    copy_json_member(&writer, contracts, "reasons");
    write_column_names(json_write_key(&writer, "columns"));
    int64_t artifact_count = write_artifacts(json_write_key(&writer, "artifacts"), invocation,
                                             snapshot_time, member_get_integer(status, "entries"));
    json_end_object(&writer);
    pairscore_free(contracts);
    pairscore_free(status);
    pairscore_free(ping);
    return artifact_count;
}

/* Writes `text` up to `placeholder`, which it must contain, and returns the text after that. */
static const char *write_until_placeholder(FILE *file, const char *text, const char *placeholder)
{
    const char *match = strstr(text, placeholder);

    fwrite(text, 1, (size_t)(match - text), file);
    return match + strlen(placeholder);
}

static enum exit_status run_report(struct invocation *invocation)
{
    const char *path = get_required_option(invocation, "output");
    FILE *file = output_file_open(path, 0666, REPORT_SIGNATURE);
    const char *remaining = write_until_placeholder(file, page_template, "{{style}}");

    fputs(page_style, file);
    remaining = write_until_placeholder(file, remaining, "{{data}}");
    int64_t artifact_count = write_report_data(file, invocation);
    remaining = write_until_placeholder(file, remaining, "{{script}}");
    fputs(page_script, file);
    fputs(remaining, file);
    output_file_commit(file);
    if (invocation->is_json) {
        struct json_writer writer = begin_json_line();
        json_write_integer(json_write_key(&writer, "artifacts"), artifact_count);
        end_json_line(&writer);
    } else {
        print_line("Wrote %s with %s. The file is self-contained.", path,
                   format_quantity(artifact_count, "score").text);
    }
    return EXIT_OK;
}

const struct command report_command = {
    .name = "report",
    .synopsis = "-o FILE.html",
    .summary = "Write an HTML report of statuses, recomputed scores and rank changes",
    .options =
        (const struct command_option[]){
            {"output", "FILE", "output file; also -o", false},
            {"as-of", "TIME", "use the state of the ledger at TIME", false},
            {},
        },
    .method = &methods[METHOD_INDEX_artifact_list],
    .run = run_report,
};
