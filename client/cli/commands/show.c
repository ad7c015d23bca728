/* `show`: prints one artifact with its evidence, lineage, history and runtime. */
#include <stdlib.h>

#include "client/cli/support/artifact_status.h"
#include "client/cli/support/group_table.h"
#include "client/cli/support/member.h"
#include "client/cli/support/quantity.h"
#include "client/cli/support/remote.h"
#include "client/cli/support/table.h"
#include "schema/adapter.h"

static constexpr size_t PRINTED_PARTS_MAX = 10;

/* An empty section is omitted. */
static void print_section(const char *title, struct table *table)
{
    if (table->cell_count > 0)
        print_heading(title);
    table_flush(table);
}

static void print_classification(const struct pairscore_value *artifact)
{
    const struct pairscore_value *replacement = pairscore_get(artifact, "replacement");
    /* A refusal has no status. */
    const char *status =
        member_get_string(artifact, pairscore_get(artifact, "status") ? "status" : "kind");
    const char *reason = member_get_string(artifact, "reason");
    const char *explanation = member_get_string(artifact, "explanation");
    const char *remedy = member_get_string(artifact, "remedy");

    print_styled(STYLE_BOLD, "%s", member_get_string(artifact, "id"));
    print_styled(STYLE_PLAIN, "  %s", member_get_string(artifact, "metric"));
    if (pairscore_get(artifact, "score"))
        print_styled(STYLE_BOLD, " %s", member_format_double(artifact, "score").text);
    print_styled(get_status_style(status), "  %s", status);
    if (*reason)
        print_styled(STYLE_PLAIN, " (%s)", reason);
    fputs("\n\n", stdout);
    if (*explanation)
        print_paragraph(stdout, 2, "%s", explanation);
    if (replacement) {
        print_paragraph(
            stdout, 2, "It is superseded, so it fails the gate. Its replacement %s is %s (%s).",
            member_get_string(replacement, "id"), member_format_double(replacement, "score").text,
            member_get_string(replacement, "status"));
    } else if (pairscore_get(artifact, "superseded_by")) {
        print_paragraph(stdout, 2,
                        "It is superseded by a score of another metric, so it fails the gate and "
                        "has no replacement.");
    } else if (*remedy) {
        print_heading("Remedy");
        print_paragraph(stdout, 2, "%s", remedy);
    }
}

static const char *describe_previous_score(const struct pairscore_value *artifact)
{
    if (member_equals(artifact, "explains", "paired"))
        return "which matches the paired score";
    if (member_equals(artifact, "explains", "all_pairs"))
        return "which matches the broadcast score of this pair";
    if (member_equals(artifact, "explains", "batch_means"))
        return "which matches the mean of this pair's per-batch scores";
    if (member_equals(artifact, "explains", "batch_all_pairs"))
        return "which matches the mean of this pair's per-batch broadcast scores";
    if (member_equals(artifact, "explains", "neither"))
        return "which matches neither the paired nor the broadcast score; check the retained pair";
    return "which this score supersedes";
}

static void print_record(const struct pairscore_value *artifact)
{
    struct table table = {.column_count = 2, .indent = 2};
    const struct pairscore_value *output;
    const char *note = member_get_string(artifact, "note");
    char *labels = member_join_items(artifact, "labels", ", ");

    for (size_t i = 0; (output = member_get_item(artifact, "outputs", i)); i++) {
        table_add_formatted(&table, STYLE_PLAIN, "output %zu", i);
        table_add_text(&table, format_double(pairscore_real(output)).text);
    }
    if (pairscore_get(artifact, "previous_score")) {
        table_add_row_header(&table, "old score");
        table_add_formatted(&table, STYLE_PLAIN, "%s, %s",
                            member_format_double(artifact, "previous_score").text,
                            describe_previous_score(artifact));
    }
    table_add_property(&table, "contract", member_get_string(artifact, "contract"));
    table_add_property(&table, "version", member_get_string(artifact, "metric_version"));
    table_add_property(&table, "evaluation", member_get_string(artifact, "evaluation"));
    table_add_property(&table, "labels", labels);
    table_add_property(&table, "first scored", member_format_time(artifact, "recorded_at").text);
    table_add_row_header(&table, "recorded");
    table_add_formatted(&table, STYLE_PLAIN, "%s by %s",
                        member_format_time(artifact, "created_at").text,
                        member_get_string(artifact, "created_by"));
    if (member_is_true(artifact, "dropped"))
        table_add_property(&table, "values", "dropped");
    table_add_property(&table, "groups", member_get_string(artifact, "groups_unavailable"));
    table_add_property(&table, "needs",
                       format_adapters(member_get_adapters(artifact, "needs")).text);
    if (!strstr(member_get_string(artifact, "explanation"), note))
        table_add_property(&table, "note", note);
    print_section("Record", &table);
    free(labels);
}

static void add_input_rows(struct table *table, const struct pairscore_value *evidence,
                           const char *input_name)
{
    char shape_key[32], dtype_key[32], digest_key[32];

    snprintf(shape_key, sizeof shape_key, "%s_shape", input_name);
    snprintf(dtype_key, sizeof dtype_key, "%s_dtype", input_name);
    snprintf(digest_key, sizeof digest_key, "%s_sha256", input_name);
    struct short_string shape = member_format_shape(evidence, shape_key);
    const char *dtype = member_get_string(evidence, dtype_key);
    const char *digest = member_get_string(evidence, digest_key);

    if (*shape.text || *dtype || *digest) {
        table_add_row_header(table, input_name);
        table_add_formatted(table, STYLE_PLAIN, "%s %s",
                            *shape.text ? shape.text : "unknown shape,",
                            *dtype ? dtype : "of unknown dtype");
    }
    if (*digest) {
        table_add_row_header(table, "");
        table_add_formatted(table, STYLE_DIM, "sha256 %s", digest);
    }
}

static void add_all_input_rows(struct table *table, const struct pairscore_value *evidence)
{
    add_input_rows(table, evidence, "target");
    add_input_rows(table, evidence, "prediction");
    add_input_rows(table, evidence, "weights");
}

static void add_part_rows(struct table *table, const struct pairscore_value *parts)
{
    size_t part_count = pairscore_count(parts);

    for (size_t i = 0; i < part_count && i < PRINTED_PARTS_MAX; i++) {
        const struct pairscore_value *part = pairscore_at(parts, i);
        table_add_row_header(table, "part");
        table_add_formatted(table, STYLE_PLAIN, "%s, %s%s", member_get_string(part, "id"),
                            format_quantity(member_get_integer(part, "n"), "row").text,
                            member_is_true(part, "reported") ? ", as reported by the caller" : "");
    }
    if (part_count > PRINTED_PARTS_MAX) {
        table_add_row_header(table, "");
        table_add_formatted(table, STYLE_PLAIN, "and %zu more", part_count - PRINTED_PARTS_MAX);
    }
}

static void print_evidence(const struct pairscore_value *evidence)
{
    struct table table = {.column_count = 2, .indent = 2};
    bool is_imported = member_equals(evidence, "decision", "imported");
    const struct pairscore_value *adapter;

    add_all_input_rows(&table, evidence);
    for (size_t i = 0; (adapter = member_get_item(evidence, "normalization", i)); i++) {
        table_add_row_header(&table, "adapter");
        table_add_formatted(&table, STYLE_PLAIN, "%s%s%s (%s)",
                            member_get_string(adapter, "adapter"), is_imported ? "" : " on the ",
                            member_get_string(adapter, "input"),
                            member_get_string(adapter, "revision"));
    }
    table_add_property(&table, "rows", member_format_count(evidence, "n").text);
    table_add_property(&table, "batch size", member_format_count(evidence, "batch_size").text);
    if (pairscore_get(evidence, "version_confirmed")) /* It is present only if false. */
        table_add_property(&table, "version confirmed", "no");
    table_add_property(&table, "residual", member_format_shape(evidence, "residual_shape").text);
    if (member_equals(evidence, "decision", "accepted"))
        table_add_property(&table, "paired by",
                           member_is_true(evidence, "ids_checked") ? "id; all ids were compared"
                                                                   : "position; no ids were sent");
    table_add_property(&table, "ids sha256", member_get_string(evidence, "ids_sha256"));
    table_add_property(&table, "groups", member_format_count(evidence, "group_count").text);
    table_add_property(&table, "groups sha256", member_get_string(evidence, "groups_sha256"));
    table_add_property(&table, "reference",
                       member_format_double(evidence, "paired_reference").text);
    add_part_rows(&table, pairscore_get(evidence, "parts"));
    print_section(is_imported ? "Logged facts" : "Evidence", &table);
}

static void print_retained_pair(const struct pairscore_value *retained)
{
    struct table table = {.column_count = 2, .indent = 2};

    add_all_input_rows(&table, retained);
    if (pairscore_get(retained, "trusted"))
        table_add_property(&table, "trusted", member_is_true(retained, "trusted") ? "yes" : "no");
    table_add_property(&table, "paired score", member_format_double(retained, "score").text);
    table_add_property(&table, "broadcast score", member_format_double(retained, "all_pairs").text);
    table_add_property(&table, "batch mean", member_format_double(retained, "batch_means").text);
    table_add_property(&table, "broadcast batch mean",
                       member_format_double(retained, "batch_all_pairs").text);
    table_add_property(&table, "refusal", member_get_string(retained, "refusal"));
    print_section("Retained pair", &table);
}

static void print_history(const struct pairscore_value *artifact)
{
    struct table table = {.column_count = 7, .indent = 2};
    const struct pairscore_value *event;

    for (size_t i = 0; (event = member_get_item(artifact, "history", i)); i++) {
        bool is_refusal = member_equals(event, "event", "refusal");
        char *amended_fields = member_join_items(event, "fields", ", ");

        table_add_text(&table, member_format_time(event, "at").text);
        table_add_text(&table, member_get_string(event, "by"));
        table_add_text(&table, member_get_string(event, "event"));
        table_add_status(&table, member_get_string(event, "status"));
        table_add_text(&table, member_get_string(event, "reason"));
        table_add_text(&table, amended_fields);
        table_add_text(&table, is_refusal ? "" : member_get_string(event, "note"));
        free(amended_fields);
    }
    print_section("History", &table);
}

static void add_lineage_rows(struct table *table, const char *relation,
                             const struct pairscore_value *artifacts)
{
    const struct pairscore_value *artifact;

    for (size_t i = 0; (artifact = pairscore_at(artifacts, i)); i++) {
        table_add_row_header(table, relation);
        table_add_text(table, member_get_string(artifact, "id"));
        table_add_text(table, member_format_double(artifact, "score").text);
        table_add_status(table, member_get_string(artifact, "status"));
        table_add_text(table, member_get_string(artifact, "reason"));
    }
}

static void print_lineage(const struct pairscore_value *lineage)
{
    struct table table = {.column_count = 5, .indent = 2};

    add_lineage_rows(&table, "supersedes", pairscore_get(lineage, "ancestors"));
    add_lineage_rows(&table, "superseded by", pairscore_get(lineage, "descendants"));
    print_section("Lineage", &table);
}

/* A member of the runtime record is a string, a container or a count. */
static void print_runtime(const struct pairscore_value *runtime)
{
    struct table table = {.column_count = 2, .indent = 2};
    const char *key;

    for (size_t i = 0; (key = pairscore_key(runtime, i)); i++) {
        const char *text = pairscore_text(pairscore_at(runtime, i));
        char *items = member_join_items(runtime, key, ", ");

        if (text)
            table_add_property(&table, key, text);
        else
            table_add_property(&table, key,
                               *items ? items : member_format_count(runtime, key).text);
        free(items);
    }
    print_section("Runtime", &table);
}

static void print_artifact(struct invocation *invocation, const struct pairscore_value *artifact)
{
    const struct pairscore_value *evidence = pairscore_get(artifact, "evidence");

    print_classification(artifact);
    print_record(artifact);
    print_worst_groups(invocation, artifact);
    print_evidence(evidence);
    print_retained_pair(pairscore_get(evidence, "retained"));
    print_lineage(pairscore_get(artifact, "lineage"));
    print_history(artifact);
    print_runtime(pairscore_get(artifact, "runtime"));
}

static enum exit_status run_show(struct invocation *invocation)
{
    struct pairscore_request *request = begin_request(invocation);

    pairscore_put_text(request, "id", invocation->operands[0]);
    print_result(invocation, call_method(invocation, request), print_artifact);
    return EXIT_OK;
}

const struct command show_command = {
    .section_title = "Trace and publish",
    .name = "show",
    .synopsis = "ID",
    .operands_min = 1,
    .operands_max = 1,
    .summary = "Show the status, evidence, history and lineage of a score or refusal",
    .method = &methods[METHOD_INDEX_artifact_get],
    .run = run_show,
};
