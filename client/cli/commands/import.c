/* `import`: sends the manifest in pipelined batches, twice: as a dry run that validates every row,
 * and then to write. */
#include "client/cli/support/allocation.h"
#include "client/cli/support/duplicate_ids.h"
#include "client/cli/support/json_output.h"
#include "client/cli/support/member.h"
#include "client/cli/support/next_step.h"
#include "client/cli/support/output.h"
#include "client/cli/support/quantity.h"
#include "client/cli/support/remote.h"
#include "client/cli/support/suggest.h"
#include "client/lib/client.h"
#include "client/lib/request.h"

static constexpr size_t BATCH_ROWS_MAX = 500;
static constexpr size_t BATCH_BYTES_MAX = 8 << 20; /* A larger row is sent as a batch of one. */
static constexpr size_t BATCHES_IN_FLIGHT_MAX = 4;
static constexpr size_t BYTES_IN_FLIGHT_MAX = 2 * BATCH_BYTES_MAX;

struct batch {
    size_t line_numbers[BATCH_ROWS_MAX];
    size_t row_count, byte_count;
    double progress; /* The fraction of the manifest up to the batch's last row. */
};

/* The state of one pass over the manifest. */
struct import_pass {
    struct invocation *invocation;
    const char *path;
    struct manifest *manifest;
    bool is_dry_run;
    struct manifest_row next_row;
    struct duplicate_ids ids;

    struct batch batches[BATCHES_IN_FLIGHT_MAX]; /* A ring buffer. */
    size_t sent_count, received_count, bytes_in_flight;

    int64_t imported_count, unchanged_count, skipped_count;
    struct reason_counts counts;
};

static void read_next_row(struct import_pass *pass)
{
    struct error error;

    if (!manifest_read_row(pass->manifest, &pass->next_row, &error))
        die(EXIT_USAGE, "%s", error.message);
    pass->skipped_count += (int64_t)pass->next_row.skipped_count;
}

static bool has_next_row(const struct import_pass *pass)
{
    return pass->next_row.map.bytes != nullptr;
}

static void send_batch(struct import_pass *pass)
{
    struct pairscore *client = get_client(pass->invocation);
    size_t bytes_max = client_get_message_bytes_max(client) / 2;
    struct batch *batch = &pass->batches[pass->sent_count++ % BATCHES_IN_FLIGHT_MAX];
    struct pairscore_request *request = begin_request(pass->invocation);
    const struct manifest_row *row = &pass->next_row;

    if (bytes_max > BATCH_BYTES_MAX)
        bytes_max = BATCH_BYTES_MAX;
    batch->row_count = batch->byte_count = 0;
    pairscore_put_bool(request, "dry_run", pass->is_dry_run);
    pairscore_begin_list(request, "artifacts");
    do {
        msgpack_packer *packer = request_begin_value(request, nullptr);
        packer->callback(packer->data, row->map.bytes, row->map.size);
        batch->line_numbers[batch->row_count++] = row->line;
        batch->byte_count += row->map.size;
        batch->progress = row->progress;
        if (pass->is_dry_run)
            duplicate_ids_add_row(&pass->ids, row);
        read_next_row(pass);
    } while (has_next_row(pass) && batch->row_count < BATCH_ROWS_MAX &&
             batch->byte_count + row->map.size <= bytes_max);
    pairscore_end(request);
    pairscore_send(client, request);
    pass->bytes_in_flight += batch->byte_count;
}

/* Adds the manifest's line and field to the daemon's error, and exits. */
[[noreturn]] static void die_with_batch_error(const struct import_pass *pass,
                                              const struct batch *batch,
                                              const struct pairscore_error *error)
{
    bool is_row_known = pairscore_get(error->details, "index") || batch->row_count == 1;
    size_t row_index = (size_t)member_get_integer(error->details, "index");
    const char *field = member_get_string(error->details, "field");
    bool is_trust_conflict =
        has_option(pass->invocation, "trust") && strcmp(error->code, "conflict") == 0;
    struct pairscore_error extended = *error;
    char location[1024];

    if (slice_equals_string((struct slice){error->message, strcspn(error->message, ":")}, field))
        field = ""; /* The message already starts with the field name. */
    if (is_row_known && row_index < batch->row_count)
        snprintf(location, sizeof location, "%.400s, line %zu%s%.400s", pass->path,
                 batch->line_numbers[row_index], *field ? ", field " : "", field);
    else
        snprintf(location, sizeof location, "%.400s, from line %zu", pass->path,
                 batch->line_numbers[0]);
    snprintf(extended.message, sizeof extended.message, "%.1800s. %s%s", error->message,
             is_trust_conflict
                 ? "To trust a pair that is already imported, amend it with trusted=true. "
                 : "",
             pass->is_dry_run ? "Nothing was imported"
                              : "The import may be partial; rerun the command to complete it");
    /* A refusal here, as of a ragged list, is an error in the manifest and is not recorded. */
    if (extended.fault == PAIRSCORE_REFUSED)
        extended.fault = PAIRSCORE_INVALID;
    die_with_error(pass->invocation, &extended, location);
}

static void print_classifications(const struct import_pass *pass,
                                  const struct pairscore_value *result)
{
    const struct pairscore_value *artifact;

    for (size_t i = 0; (artifact = member_get_item(result, "artifacts", i)); i++)
        if (pass->invocation->is_json)
            print_json_line(artifact);
        else
            print_line("%s is %s (%s).", member_get_string(artifact, "id"),
                       member_get_string(artifact, "status"),
                       member_get_string(artifact, "reason"));
}

static void receive_batch_result(struct import_pass *pass)
{
    const struct batch *batch = &pass->batches[pass->received_count++ % BATCHES_IN_FLIGHT_MAX];
    struct pairscore_error error;
    struct pairscore_value *result = pairscore_receive(get_client(pass->invocation), &error);

    if (!result)
        die_with_batch_error(pass, batch, &error);
    pass->bytes_in_flight -= batch->byte_count;
    pass->imported_count += member_get_integer(result, "imported");
    pass->unchanged_count += member_get_integer(result, "unchanged");
    reason_counts_add(&pass->counts, result);
    if (has_option(pass->invocation, "each") &&
        pass->is_dry_run == has_option(pass->invocation, "dry-run"))
        print_classifications(pass, result);
    else
        progress_show(pass->is_dry_run ? "Checking " : "Importing", batch->progress,
                      (size_t)(pass->imported_count + pass->unchanged_count), "rows");
    pairscore_free(result);
}

static void run_pass(struct import_pass *pass)
{
    size_t earlier_line, later_line;

    read_next_row(pass);
    if (!has_next_row(pass))
        die(EXIT_USAGE, "%s contains no scores", pass->path);
    while (has_next_row(pass) || pass->received_count < pass->sent_count) {
        if (has_next_row(pass) && pass->sent_count - pass->received_count < BATCHES_IN_FLIGHT_MAX &&
            pass->bytes_in_flight < BYTES_IN_FLIGHT_MAX)
            send_batch(pass);
        else
            receive_batch_result(pass);
    }
    if (duplicate_ids_find_conflict(&pass->ids, &earlier_line, &later_line))
        die(EXIT_USAGE,
            "%s, line %zu, field id: line %zu has the same id with different content; remove one "
            "row, or use distinct ids. Nothing was imported",
            pass->path, later_line, earlier_line);
}

static void print_json_totals(const struct import_pass *pass)
{
    struct json_writer writer = begin_json_line();

    json_write_integer(json_write_key(&writer, "imported"), pass->imported_count);
    json_write_integer(json_write_key(&writer, "unchanged"), pass->unchanged_count);
    if (has_option(pass->invocation, "skip-empty"))
        json_write_integer(json_write_key(&writer, "skipped"), pass->skipped_count);
    reason_counts_write_json(&pass->counts, json_write_key(&writer, "counts"));
    end_json_line(&writer);
}

static void print_totals(struct import_pass *pass)
{
    print_styled(STYLE_PLAIN, "%s %s", pass->is_dry_run ? "Would import" : "Imported",
                 format_quantity(pass->imported_count, "score").text);
    if (pass->unchanged_count > 0)
        print_styled(STYLE_PLAIN, "; the ledger already has %s",
                     format_count((uint64_t)pass->unchanged_count).text);
    print_line(".");
    if (pass->skipped_count > 0)
        print_line("Skipped %s without a score.", format_quantity(pass->skipped_count, "row").text);
    reason_counts_print(&pass->counts, "Scores in the manifest");
    if (pass->is_dry_run)
        suggest_rerun(pass->invocation, stdout, "Nothing was written. Next, import them", "dry-run",
                      nullptr);
    else
        suggest_next_step(pass->invocation, &pass->counts);
}

static struct manifest *open_manifest(const struct invocation *invocation)
{
    const char **templates =
        check_allocation(calloc(invocation->option_count + 1, sizeof *templates));
    struct manifest_options options = {
        .trust_by_default = has_option(invocation, "trust"),
        .skips_empty_scores = has_option(invocation, "skip-empty"),
        .templates = templates,
    };
    struct error error;

    while ((templates[options.template_count] =
                get_option_at(invocation, "set", options.template_count)))
        options.template_count++;
    struct manifest *manifest = manifest_open(invocation->operands[0], &options, &error);
    free(templates);
    if (!manifest)
        die(EXIT_USAGE, "%s", error.message);
    return manifest;
}

static enum exit_status run_import(struct invocation *invocation)
{
    const char *path = invocation->operands[0];
    struct manifest *manifest = open_manifest(invocation);
    struct import_pass pass = {
        .invocation = invocation, .path = path, .manifest = manifest, .is_dry_run = true};

    run_pass(&pass);
    if (!has_option(invocation, "dry-run")) {
        manifest_rewind(manifest);
        pass = (struct import_pass){.invocation = invocation, .path = path, .manifest = manifest};
        run_pass(&pass);
    }
    manifest_close(manifest);
    if (invocation->is_json)
        print_json_totals(&pass);
    else
        print_totals(&pass);
    return EXIT_OK;
}

const struct command import_command = {
    .name = "import",
    .synopsis = "MANIFEST",
    .operands_min = 1,
    .operands_max = 1,
    .summary = "Import old scores, and classify them by their evidence",
    .description =
        "MANIFEST is JSON Lines or CSV. Every row is validated before any is written. To complete\n"
        "an interrupted import, rerun it. Each row has an id and a score, and optionally the\n"
        "fields below. File paths are relative to the manifest.\n\n"
        "    metric, metric_version, evaluation, recorded_at, labels, n, normalization\n"
        "    target_shape, target_dtype, target_sha256, target_file, and the same for prediction\n"
        "    residual_shape, batch_size, version_confirmed, trusted\n",
    .options =
        (const struct command_option[]){
            {"trust", nullptr, "declare that the files are the inputs of the old scores", false},
            {"each", nullptr, "print each score's id, status and reason before the totals", false},
            {"set", "FIELD=TEMPLATE", "compute a field; {COLUMN} is a column of the file", true},
            {"skip-empty", nullptr, "skip the rows that have no score", false},
            {"dry-run", nullptr, "validate and classify, but write nothing", false},
            {},
        },
    .method = &methods[METHOD_INDEX_artifact_import],
    .tables = TABLES_IN_MANIFEST,
    .run = run_import,
};
