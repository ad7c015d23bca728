/* `diagnose`: compares a pair's paired and broadcast results, and shows if `score` accepts it. */
#include <inttypes.h>

#include "client/cli/support/member.h"
#include "client/cli/support/remote.h"
#include "client/cli/support/score_inputs.h"
#include "client/cli/support/table.h"
#include "schema/adapter.h"

/* An observation is identified by a string or by an integer. */
static void add_observation_cell(struct table *table, const struct pairscore_value *diagnosis,
                                 size_t index)
{
    const struct pairscore_value *observation = member_get_item(diagnosis, "observations", index);

    if (pairscore_text(observation))
        table_add_row_header(table, pairscore_text(observation));
    else
        table_add_formatted(table, STYLE_DIM, "%" PRId64, pairscore_integer(observation));
}

static void print_residuals(const struct pairscore_value *diagnosis, size_t row_count)
{
    struct table table = {.column_count = row_count + 1,
                          .indent = 2,
                          .right_aligned_mask = TABLE_ALL_BUT_FIRST_COLUMN};

    table_add_text(&table, "");
    for (size_t column = 0; column < row_count; column++)
        add_observation_cell(&table, diagnosis, column);
    for (size_t row = 0; row < row_count; row++) {
        const struct pairscore_value *residuals = member_get_item(diagnosis, "residuals", row);

        add_observation_cell(&table, diagnosis, row);
        for (size_t column = 0; column < row_count; column++) {
            double residual = pairscore_real(pairscore_at(residuals, column));
            if (row == column)
                table_add_formatted(&table, STYLE_BOLD, "[%.6g]", residual);
            else
                table_add_formatted(&table, STYLE_PLAIN, "%.6g", residual);
        }
    }
    print_heading("Residuals: the row's prediction minus the column's target");
    table_flush(&table);
    print_paragraph(stdout, 2, "Pairing uses the diagonal, in brackets. Broadcasting uses all.");
}

static void print_gradients(const struct pairscore_value *diagnosis, size_t row_count)
{
    static const char *const keys[] = {"paired_gradient", "all_pairs_gradient"};
    struct table table = {.titles = STRING_LIST("", "PAIRED", "ALL PAIRS"),
                          .indent = 2,
                          .right_aligned_mask = TABLE_ALL_BUT_FIRST_COLUMN};

    for (size_t row = 0; row < row_count; row++) {
        add_observation_cell(&table, diagnosis, row);
        for (size_t i = 0; i < COUNT_OF(keys); i++)
            table_add_formatted(&table, STYLE_PLAIN, "%.6g",
                                pairscore_real(member_get_item(diagnosis, keys[i], row)));
    }
    print_heading("Gradients of each loss with respect to the predictions");
    table_flush(&table);
}

static void print_summary(const struct pairscore_value *diagnosis)
{
    struct table table = {.column_count = 2};

    table_add_row_header(&table, "target");
    table_add_formatted(&table, STYLE_PLAIN, "%s %s",
                        member_format_shape(diagnosis, "target_shape").text,
                        member_get_string(diagnosis, "target_dtype"));
    table_add_row_header(&table, "prediction");
    table_add_formatted(&table, STYLE_PLAIN, "%s %s",
                        member_format_shape(diagnosis, "prediction_shape").text,
                        member_get_string(diagnosis, "prediction_dtype"));
    table_add_property(&table, "broadcast to",
                       member_format_shape(diagnosis, "broadcast_shape").text);
    table_add_property(&table, "paired mse", member_format_double(diagnosis, "paired").text);
    table_add_property(&table, "all-pairs mse", member_format_double(diagnosis, "all_pairs").text);
    table_flush(&table);
}

static void print_findings(const struct pairscore_value *diagnosis)
{
    const struct pairscore_value *refusal = pairscore_get(diagnosis, "refusal"), *finding;
    unsigned required_adapters = member_get_adapters(diagnosis, "needs");

    print_heading("Findings");
    for (size_t i = 0; (finding = member_get_item(diagnosis, "findings", i)); i++)
        print_paragraph(stdout, 2, "%s", member_get_string(finding, "text"));
    if (required_adapters)
        print_paragraph(stdout, 2, "`score` refuses this pair (%s) unless you add --adapt %s.",
                        member_get_string(refusal, "code"),
                        format_adapters(required_adapters).text);
    else if (refusal)
        print_paragraph(stdout, 2, "`score` refuses this pair (%s): %s",
                        member_get_string(refusal, "code"), member_get_string(refusal, "message"));
    else
        print_paragraph(stdout, 2, "`score` accepts this pair without adapters.");
}

static void print_diagnosis(struct invocation *, const struct pairscore_value *diagnosis)
{
    size_t row_count = pairscore_count(pairscore_get(diagnosis, "residuals"));

    print_summary(diagnosis);
    if (row_count > 0) {
        print_residuals(diagnosis, row_count);
        print_gradients(diagnosis, row_count);
    }
    print_findings(diagnosis);
}

static enum exit_status run_diagnose(struct invocation *invocation)
{
    struct score_inputs inputs;

    score_inputs_read(&inputs, invocation);
    struct pairscore_request *request = begin_request(invocation);
    score_inputs_put(request, &inputs);
    print_result(invocation, call_method(invocation, request), print_diagnosis);
    score_inputs_free(&inputs);
    return EXIT_OK;
}

const struct command diagnose_command = {
    .name = "diagnose",
    .synopsis = "TARGET PREDICTION",
    .operands_min = 1,
    .operands_max = 2,
    .summary = "Show the effect of broadcasting on a pair, without recording it",
    .description = "The inputs are specified as for `pairscore score`.\n",
    .options = (const struct command_option[]){SCORE_INPUT_OPTIONS, {}},
    .method = &methods[METHOD_INDEX_diagnose],
    .tables = TABLES_IN_INPUTS,
    .run = run_diagnose,
};
