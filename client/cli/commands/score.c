/* `score`: sends the inputs in one `score` request, or in `part` requests followed by a `merge`. */
#include <stdlib.h>

#include "client/cli/support/allocation.h"
#include "client/cli/support/array_input.h"
#include "client/cli/support/group_table.h"
#include "client/cli/support/json_output.h"
#include "client/cli/support/member.h"
#include "client/cli/support/parameters.h"
#include "client/cli/support/quantity.h"
#include "client/cli/support/remote.h"
#include "client/cli/support/score_inputs.h"
#include "client/cli/support/suggest.h"
#include "client/cli/support/table.h"
#include "client/cli/support/table_options.h"
#include "client/lib/client.h"
#include "client/lib/request.h"
#include "schema/digest.h"

/* Larger inputs are sent in batches if possible, to bound the daemon's memory use. */
static constexpr int64_t BATCHING_THRESHOLD_BYTES = 128 << 20;
static constexpr int64_t PARTS_IN_FLIGHT_MAX = 3;
/* Three borrowed arrays, and the copied bytes before, between and after them. */
static constexpr size_t PART_IOVECS_MAX = 7;
static constexpr size_t PART_ID_BYTES = 16;

static void put_labels(struct pairscore_request *request, const struct invocation *invocation)
{
    const char *label;

    if (!has_option(invocation, "label"))
        return;
    pairscore_begin_map(request, "labels");
    for (size_t i = 0; (label = get_option_at(invocation, "label", i)); i++) {
        const char *equals_sign = strchr(label, '=');
        if (!equals_sign)
            die(EXIT_USAGE, "--label: expected KEY=VALUE, got \"%s\"", label);
        char *key = check_allocation(strndup(label, (size_t)(equals_sign - label)));
        pairscore_put_text(request, key, equals_sign + 1);
        free(key);
    }
    pairscore_end(request);
}

/* Starts a request with the parameters that `score`, `part` and `merge` have in common. */
static struct pairscore_request *begin_scoring_request(const struct invocation *invocation,
                                                       const char *method)
{
    struct pairscore_request *request = check_allocation(pairscore_request(method));
    const char *metric = get_option(invocation, "metric");

    if (metric && (strchr(metric, ',') || get_option_at(invocation, "metric", 1)))
        put_comma_separated_values(request, "metric", invocation);
    else
        pairscore_put_text(request, "metric", metric);
    pairscore_put_text(request, "evaluation", get_option(invocation, "evaluation"));
    put_labels(request, invocation);
    return request;
}

static void put_artifact_ids(struct pairscore_request *request, const struct invocation *invocation)
{
    pairscore_put_text(request, "id", get_option(invocation, "id"));
    pairscore_put_text(request, "supersedes", get_option(invocation, "supersedes"));
}

/* With --id, a rerun must send an identical merge, so part ids must be deterministic. They also
 * depend on the part's content, so that the parts of a refused run do not conflict with those of a
 * corrected run. */
static void put_part_id(struct pairscore_request *request, const char *score_id, int64_t first_row)
{
    struct iovec iovecs[PART_IOVECS_MAX];
    size_t iovec_count = request_fill_iovecs(request, 0, iovecs, COUNT_OF(iovecs));
    struct hasher hasher;

    hasher_init(&hasher);
    hasher_update(&hasher, &first_row, sizeof first_row);
    hasher_update(&hasher, score_id, strlen(score_id) + 1);
    for (size_t i = 0; i < iovec_count; i++)
        hasher_update(&hasher, iovecs[i].iov_base, iovecs[i].iov_len);
    struct digest digest = hasher_finish(&hasher);
    pairscore_put_text(request, "id", format_hex(digest.bytes, PART_ID_BYTES).text);
}

static void send_part(struct invocation *invocation, const struct score_inputs *inputs,
                      int64_t first_row, int64_t row_count)
{
    struct pairscore_request *request = begin_scoring_request(invocation, "part");
    const char *score_id = get_option(invocation, "id");
    struct score_inputs batch = {};

    for (int i = PAIR_TARGET; i <= PAIR_WEIGHTS; i++)
        batch.pairing.inputs[i].array =
            slice_array_rows(&inputs->pairing.inputs[i].array, first_row, row_count);
    score_inputs_put(request, &batch);
    request_put_adapters(request, "adapt", get_adapters_option(invocation, "adapt"));
    if (score_id)
        put_part_id(request, score_id, first_row);
    pairscore_send(get_client(invocation), request);
}

static struct pairscore_value *score_in_batches(struct invocation *invocation,
                                                const struct score_inputs *inputs)
{
    const struct array *target = &inputs->pairing.inputs[PAIR_TARGET].array;
    int64_t total_rows = target->shape.axes[0], sent_rows = 0;
    int64_t batch_rows = get_batch_row_count(invocation, target);
    struct pairscore_request *merge = begin_scoring_request(invocation, "merge");
    struct pairscore_error error;
    char location[128];

    pairscore_begin_list(merge, "parts");
    for (int64_t scored_rows = 0; scored_rows < total_rows; scored_rows += batch_rows) {
        int64_t window_end = scored_rows + PARTS_IN_FLIGHT_MAX * batch_rows;

        progress_show("Scoring", (double)scored_rows / (double)total_rows, (size_t)scored_rows,
                      "rows");
        for (; sent_rows < total_rows && sent_rows < window_end; sent_rows += batch_rows)
            send_part(invocation, inputs, sent_rows, batch_rows);
        struct pairscore_value *part = pairscore_receive(get_client(invocation), &error);
        if (!part) {
            snprintf(location, sizeof location, "in the batch that starts at row %.30s of %.30s",
                     format_count((uint64_t)scored_rows).text,
                     format_count((uint64_t)total_rows).text);
            request_free(merge);
            die_with_error(invocation, &error, location);
        }
        pairscore_put_value(merge, nullptr, part);
        pairscore_free(part);
    }
    pairscore_end(merge);
    pairscore_put_integer(merge, "n", total_rows);
    put_artifact_ids(merge, invocation);
    return call_method(invocation, merge);
}

static bool are_metrics_mergeable(struct invocation *invocation)
{
    const struct pairscore_value *contract;
    bool are_mergeable = true;

    if (!has_option(invocation, "metric"))
        return true;
    struct pairscore_request *request = check_allocation(pairscore_request("contracts"));
    put_comma_separated_values(request, "metric", invocation);
    struct pairscore_value *result = call_method(invocation, request);
    for (size_t i = 0; (contract = member_get_item(result, "contracts", i)); i++)
        are_mergeable &= member_is_true(contract, "mergeable");
    pairscore_free(result);
    return are_mergeable;
}

/* Returns why the inputs cannot be batched, with the remedy, or nullptr if they can be. */
static const char *get_batching_restriction(struct invocation *invocation,
                                            const struct score_inputs *inputs)
{
    if (has_option(invocation, "group-by"))
        return "groups are scored in one request; omit --group-by";
    if (has_option(invocation, "retain"))
        return "--retain stores complete arrays; omit it";
    if (pairing_has_stored_array(&inputs->pairing))
        return "a stored array cannot be split; specify its file instead";
    if (ids_are_present(&inputs->pairing.inputs[PAIR_TARGET_IDS].ids) ||
        ids_are_present(&inputs->pairing.inputs[PAIR_PREDICTION_IDS].ids))
        return "observation ids are compared in one request; sort both files by id and omit the "
               "ids";
    if (!are_metrics_mergeable(invocation))
        return "a requested metric needs all rows at once; request only metrics that `pairscore "
               "contracts` lists as mergeable";
    return nullptr;
}

/* Returns an input whose row count differs from the target's, or nullptr. */
static const struct input *find_row_count_mismatch(const struct score_inputs *inputs)
{
    const struct shape *target_shape = &inputs->pairing.inputs[PAIR_TARGET].array.shape;

    for (int i = PAIR_PREDICTION; i <= PAIR_WEIGHTS; i++) {
        const struct array *array = &inputs->pairing.inputs[i].array;
        if (array->dtype != DTYPE_NONE && (target_shape->ndim == 0 || array->shape.ndim == 0 ||
                                           array->shape.axes[0] != target_shape->axes[0]))
            return &inputs->pairing.inputs[i];
    }
    return nullptr;
}

static struct pairscore_value *request_scores(struct invocation *invocation,
                                              const struct score_inputs *inputs)
{
    struct pairscore_request *request = begin_scoring_request(invocation, "score");

    score_inputs_put(request, inputs);
    request_put_adapters(request, "adapt", get_adapters_option(invocation, "adapt"));
    put_artifact_ids(request, invocation);
    if (has_option(invocation, "retain"))
        pairscore_put_bool(request, "retain", true);

    int64_t request_bytes = (int64_t)request->size;
    int64_t message_bytes_max = (int64_t)client_get_message_bytes_max(get_client(invocation));
    /* The library may still append a generated id. */
    bool is_within_limit = request_bytes + NAME_BYTES_MAX <= message_bytes_max;
    if (is_within_limit && request_bytes <= BATCHING_THRESHOLD_BYTES)
        return call_method(invocation, request);

    const char *restriction = get_batching_restriction(invocation, inputs);
    const struct input *mismatch = restriction ? nullptr : find_row_count_mismatch(inputs);
    if (is_within_limit && (restriction || mismatch))
        return call_method(invocation, request);
    request_free(request);
    if (restriction)
        die(EXIT_USAGE,
            "the request is %s and the daemon's message limit is %s. It cannot be sent in "
            "batches, because %s, or raise the daemon's --max-message",
            format_byte_size(request_bytes).text, format_byte_size(message_bytes_max).text,
            restriction);
    if (mismatch)
        die(EXIT_REFUSED,
            "refused: the target has shape %s and %s has shape %s, so their row counts differ. "
            "The inputs exceed the daemon's message limit, so this refusal is not recorded",
            format_shape(&inputs->pairing.inputs[PAIR_TARGET].array.shape).text, mismatch->spec,
            format_shape(&mismatch->array.shape).text);
    return score_in_batches(invocation, inputs);
}

static void add_score_rows(struct table *table, const struct pairscore_value *artifact)
{
    const struct pairscore_value *output;

    table_add_text(table, member_get_string(artifact, "metric"));
    table_add_formatted(table, STYLE_BOLD, "%s", member_format_double(artifact, "score").text);
    table_add_text(table, member_get_string(artifact, "id"));
    for (size_t i = 0; (output = member_get_item(artifact, "outputs", i)); i++) {
        table_add_formatted(table, STYLE_PLAIN, "  output %zu", i);
        table_add_text(table, format_double(pairscore_real(output)).text);
        table_add_text(table, "");
    }
}

static void print_evidence_summary(const struct invocation *invocation,
                                   const struct pairscore_value *artifact)
{
    const struct pairscore_value *evidence = pairscore_get(artifact, "evidence"), *adapter;
    size_t part_count = pairscore_count(pairscore_get(evidence, "parts"));
    const char *superseded_id = member_get_string(artifact, "supersedes");

    print_styled(STYLE_PLAIN, "%s, paired by %s",
                 format_quantity(member_get_integer(evidence, "n"), "row").text,
                 member_is_true(evidence, "ids_checked") ? "id" : "position");
    if (part_count > 0)
        print_styled(STYLE_PLAIN, ", in %s", format_quantity((int64_t)part_count, "part").text);
    for (size_t i = 0; (adapter = member_get_item(evidence, "normalization", i)); i++)
        print_styled(STYLE_PLAIN, "%s %s (%s)",
                     i ? "," : "; adapters:", member_get_string(adapter, "adapter"),
                     member_get_string(adapter, "input"));
    print_line(".");
    if (*superseded_id)
        print_line("It supersedes %s.", superseded_id);
    suggest_command(invocation, "Show the evidence", "show",
                    STRING_LIST(member_get_string(artifact, "id")));
}

/* The result is one artifact, or a map with the list `artifacts` for a list of metrics. */
static const struct pairscore_value *get_artifact(const struct pairscore_value *result,
                                                  size_t index)
{
    if (pairscore_get(result, "artifacts"))
        return member_get_item(result, "artifacts", index);
    return index == 0 ? result : nullptr;
}

/* Standard output has only artifacts under --json, so these go to standard error. */
static void print_omitted_metrics(const struct invocation *invocation,
                                  const struct pairscore_value *result)
{
    const struct pairscore_value *omitted;

    for (size_t i = 0; (omitted = member_get_item(result, "omitted", i)); i++)
        print_paragraph(invocation->is_json ? stderr : stdout, 0, "%s %s: %s",
                        invocation->is_json ? "pairscore: omitted" : "Omitted",
                        member_get_string(omitted, "metric"), member_get_string(omitted, "reason"));
}

/* A rerun with --id returns the recorded score, whose status may have changed since. */
static void warn_if_not_publishable(const struct pairscore_value *artifact)
{
    const char *id = member_get_string(artifact, "id"),
               *status = member_get_string(artifact, "status");
    const char *successor_id = member_get_string(artifact, "superseded_by");

    if (strcmp(status, "valid") != 0)
        print_paragraph(stderr, 0,
                        "pairscore: %s was recorded earlier, and its status is %s (%s); it does "
                        "not pass the gate",
                        id, status, member_get_string(artifact, "reason"));
    else if (*successor_id)
        print_paragraph(stderr, 0,
                        "pairscore: %s was recorded earlier, and is superseded by %s; it does not "
                        "pass the gate",
                        id, successor_id);
}

static enum exit_status run_score(struct invocation *invocation)
{
    struct table table = {.column_count = 3};
    const struct pairscore_value *artifact;
    struct score_inputs inputs;

    score_inputs_read(&inputs, invocation);
    if (!invocation->is_json)
        print_table_layouts(inputs.pairing.inputs, PAIR_INPUT_COUNT);
    struct pairscore_value *result = request_scores(invocation, &inputs);
    for (size_t i = 0; (artifact = get_artifact(result, i)); i++) {
        if (invocation->is_json)
            print_json_line(artifact);
        else
            add_score_rows(&table, artifact);
    }
    table_flush(&table);
    print_omitted_metrics(invocation, result);
    if (!invocation->is_json) {
        for (size_t i = 0; (artifact = get_artifact(result, i)); i++)
            print_worst_groups(invocation, artifact);
        if (has_option(invocation, "group-by"))
            putchar('\n');
        print_evidence_summary(invocation, get_artifact(result, 0));
    }
    for (size_t i = 0; (artifact = get_artifact(result, i)); i++)
        warn_if_not_publishable(artifact);
    pairscore_free(result);
    score_inputs_free(&inputs);
    return EXIT_OK;
}

const struct command score_command = {
    .section_title = "Score",
    .name = "score",
    .synopsis = "TARGET PREDICTION",
    .operands_min = 1,
    .operands_max = 2,
    .summary = "Score predictions against targets, and record the evidence",
    .description =
        "An input is f.csv:COLUMN, f.parquet:COLUMN, f.jsonl:KEY, f.json, f.npy, f.npz:KEY,\n"
        "f.safetensors:KEY, - for standard input, or @NAME for a stored array. A file may be\n"
        "compressed with gzip or zstd. With one operand, every input is a column of it.\n\n"
        "    pairscore score y.npy p.npy --adapt column,widen\n"
        "    pairscore score results.csv --target y --prediction y_hat --metric rmse,r2\n"
        "    pairscore score solution.csv:y submission.csv:y --metric all --group-by region\n"
        "    pairscore score solution.csv:y submission.csv:y --key id --adapt align\n",
    .options =
        (const struct command_option[]){
            {"metric", "A,B", "metrics of `pairscore contracts`, or all (default: mse)", true},
            {"adapt", "A,B", "adapters to enable: column, widen, align", true},
            {"weights", "INPUT", "weights for the weighted- metrics", false},
            {"group-by", "COLUMN", "also score each group of rows; a column or a .npy file", false},
            SCORE_INPUT_OPTIONS,
            {"id", "ID", "id of the score; a rerun with the same inputs is idempotent", false},
            {"evaluation", "NAME", "name of the evaluation, such as a holdout set", false},
            {"label", "KEY=VALUE", "attach a label; may be repeated", true},
            {"retain", nullptr, "store the input values in the ledger", false},
            {"supersedes", "ID", "replace an earlier score", false},
            {},
        },
    .method = &methods[METHOD_INDEX_score],
    .tables = TABLES_IN_INPUTS,
    .run = run_score,
};
