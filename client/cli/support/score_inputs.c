#include "client/cli/support/score_inputs.h"

#include "client/cli/support/allocation.h"
#include "client/cli/support/member.h"
#include "client/cli/support/output.h"
#include "client/cli/support/remote.h"
#include "client/lib/request.h"
#include "schema/adapter.h"

static const char *const parameter_names[PAIR_INPUT_COUNT] = {
    [PAIR_TARGET] = "target",
    [PAIR_PREDICTION] = "prediction",
    [PAIR_WEIGHTS] = "weights",
    [PAIR_TARGET_IDS] = "target_ids",
    [PAIR_PREDICTION_IDS] = "prediction_ids",
    [PAIR_WEIGHTS_IDS] = "weights_ids",
    [PAIR_GROUPS] = "groups",
};

/* With a single operand, the option's value is a column of that operand, unless it is @NAME. */
static struct input get_input_option(const struct invocation *invocation, const char *name,
                                     enum input_kind kind)
{
    const char *value = get_option(invocation, name);

    if (value && invocation->operand_count == 1 && *value != '@')
        return (struct input){.spec = invocation->operands[0], .column = value, .kind = kind};
    return (struct input){.spec = value, .kind = kind};
}

static bool has_multi_output_metric(const struct invocation *invocation)
{
    const char *metrics;

    for (size_t i = 0; (metrics = get_option_at(invocation, "metric", i)); i++)
        if (metric_name_is_multi_output(slice_from_string(metrics)))
            return true;
    return false;
}

static bool has_columns(const char *spec)
{
    return *spec != '@' && !strstr(spec, ".npy");
}

/* --group-by names a .npy file, or a column of the first of the two inputs that has columns. */
static struct input get_groups_input(const struct invocation *invocation, const char *target_spec,
                                     const char *prediction_spec)
{
    const char *value = get_option(invocation, "group-by");
    const char *spec = has_columns(target_spec) ? target_spec : prediction_spec;

    if (!value || !has_columns(value))
        return (struct input){.spec = value, .kind = INPUT_IDS};
    if (!has_columns(spec))
        die(EXIT_USAGE,
            "--group-by: neither input has a column \"%s\"; specify a .npy file of group ids",
            value);
    return (struct input){.spec = spec, .column = value, .kind = INPUT_IDS};
}

static void parse_input_specs(struct input *files, const struct invocation *invocation)
{
    const char *target_spec = invocation->operands[0];
    const char *prediction_spec = invocation->operands[invocation->operand_count - 1];
    const char *target_column = get_option(invocation, "target");
    const char *prediction_column = get_option(invocation, "prediction");
    enum input_kind kind = has_multi_output_metric(invocation) ? INPUT_MATRIX : INPUT_VALUES;

    if (invocation->operand_count == 1 && !(target_column && prediction_column))
        die(EXIT_USAGE,
            "specify a second input, or two columns of %s with --target and --prediction",
            target_spec);
    if (has_option(invocation, "key") &&
        (has_option(invocation, "target-ids") || has_option(invocation, "prediction-ids")))
        die(EXIT_USAGE, "specify --key, or --target-ids and --prediction-ids, not both");
    files[PAIR_TARGET] = (struct input){.spec = target_spec, .column = target_column, .kind = kind};
    files[PAIR_PREDICTION] =
        (struct input){.spec = prediction_spec, .column = prediction_column, .kind = kind};
    files[PAIR_WEIGHTS] = get_input_option(invocation, "weights", INPUT_VALUES);
    files[PAIR_TARGET_IDS] = get_input_option(invocation, "target-ids", INPUT_IDS);
    files[PAIR_PREDICTION_IDS] = get_input_option(invocation, "prediction-ids", INPUT_IDS);
    files[PAIR_GROUPS] = get_groups_input(invocation, target_spec, prediction_spec);
}

/* Moves each @NAME from the pairing's inputs to `stored_names`. */
static void extract_stored_names(struct score_inputs *inputs)
{
    for (size_t i = 0; i < PAIR_INPUT_COUNT; i++) {
        struct input *file = &inputs->pairing.inputs[i];
        if (!file->spec || *file->spec != '@')
            continue;
        if (file->column || i >= PAIR_ARRAY_COUNT)
            die(EXIT_USAGE,
                "%s is a stored array, which has no columns; the ids that were stored with it are "
                "used without an option",
                file->spec);
        inputs->stored_names[i] = file->spec + 1;
        inputs->pairing.is_stored[i] = true;
        file->spec = nullptr;
    }
}

[[noreturn]] static void die_with_refusal(const struct invocation *invocation,
                                          const struct error *error)
{
    struct pairscore_error refusal = {.fault = PAIRSCORE_REFUSED,
                                      .code = error_code_get_name(error->code)};

    snprintf(refusal.message, sizeof refusal.message, "%s", error->message);
    die_with_error(invocation, &refusal, nullptr);
}

void read_paired_files(struct pairing *pairing, const struct invocation *invocation,
                       msgpack_zone *zone)
{
    struct error error;

    pairing->key = get_option(invocation, "key");
    pairing->is_by_position = has_option(invocation, "by-position");
    pairing->key_syntax = "--key ";
    pairing->position_syntax = "--by-position";
    if (pairing_read(pairing, nullptr, zone, &error))
        return;
    if (error.code != ERROR_ID_MISMATCH)
        die(EXIT_USAGE, "%s", error.message);
    die_with_refusal(invocation, &error);
}

static bool is_table(const struct input *input)
{
    return input->file && input->file->format->is_table;
}

static struct name_list allocate_column_names(size_t count, msgpack_zone *zone)
{
    return (struct name_list){
        .names = check_allocation(zone_allocate(zone, count + 1, sizeof(struct slice))),
        .count = count};
}

static struct name_list copy_stored_column_names(const struct pairscore_value *array,
                                                 msgpack_zone *zone)
{
    const struct pairscore_value *names =
        pairscore_get(pairscore_get(array, "axis_names"), "columns");
    struct name_list columns = allocate_column_names(pairscore_count(names), zone);

    for (size_t i = 0; i < columns.count; i++) {
        struct slice name = slice_from_string(pairscore_text(pairscore_at(names, i)));
        name.bytes = check_allocation((char *)zone_copy_slice(zone, name).bytes);
        columns.names[i] = name;
    }
    return columns;
}

static struct name_list get_selected_column_names(const struct input *input, msgpack_zone *zone)
{
    struct name_list columns = allocate_column_names(input->column_count, zone);

    for (size_t i = 0; i < columns.count; i++)
        columns.names[i] = input->file->columns.names[input->columns[i]];
    return columns;
}

/* The command line shows the column order of a file, but not that of a stored array. `columns` has
 * the names of the stored arrays. */
static void check_column_order(const struct score_inputs *inputs, struct name_list *columns,
                               const struct invocation *invocation)
{
    const struct name_list *target = &columns[PAIR_TARGET], *prediction = &columns[PAIR_PREDICTION];
    struct error error;

    if (target->count == 0 && prediction->count == 0)
        return;
    for (size_t i = PAIR_TARGET; i <= PAIR_PREDICTION; i++)
        if (!inputs->stored_names[i])
            columns[i] = get_selected_column_names(&inputs->pairing.inputs[i], inputs->zone);
    for (size_t i = 0; target->count == prediction->count && i < target->count; i++) {
        struct slice name = target->names[i];
        if (name.size == 0 || name_is_equivalent(name, prediction->names[i]))
            continue;
        for (size_t j = 0; j < prediction->count; j++) {
            if (!name_is_equivalent(name, prediction->names[j]))
                continue;
            error_set(&error, ERROR_ID_MISMATCH,
                      "column \"%.*s\" is at position %zu of the target and %zu of the prediction; "
                      "list the columns in the same order",
                      SLICE_ARGS(name), i, j);
            die_with_refusal(invocation, &error);
        }
    }
}

/* Sets the key from which a stored array's ids were read, for which the files are searched, and
 * the `columns` of each stored array. */
static void look_up_stored_arrays(struct score_inputs *inputs, struct name_list *columns,
                                  struct invocation *invocation)
{
    struct pairing *pairing = &inputs->pairing;

    pairing->lacks_stored_ids = true;
    for (size_t i = 0; i < PAIR_ARRAY_COUNT; i++) {
        if (!inputs->stored_names[i])
            continue;
        struct pairscore_request *request = check_allocation(pairscore_request("array.list"));
        pairscore_put_text(request, "name", inputs->stored_names[i]);
        struct pairscore_value *result = call_method(invocation, request);
        const struct pairscore_value *array = member_get_item(result, "arrays", 0);
        struct slice key = slice_from_string(member_get_string(array, "key"));
        pairing->lacks_stored_ids &= array && !pairscore_get(array, "ids_sha256");
        if (key.size > 0 && !pairing->stored_key)
            pairing->stored_key =
                check_allocation((char *)zone_copy_slice(inputs->zone, key).bytes);
        columns[i] = copy_stored_column_names(array, inputs->zone);
        pairscore_free(result);
    }
}

void score_inputs_read(struct score_inputs *inputs, struct invocation *invocation)
{
    bool is_align_enabled = get_adapters_option(invocation, "adapt") & ADAPTER_ALIGN;
    struct pairing *pairing = &inputs->pairing;
    struct input *files = pairing->inputs;
    struct name_list columns[PAIR_ARRAY_COUNT] = {};

    *inputs = (struct score_inputs){
        .pairing.index_policy = is_align_enabled ? INDEX_SEND : INDEX_SEND_IF_DIFFERENT,
        .zone = check_allocation(msgpack_zone_new(MSGPACK_ZONE_CHUNK_SIZE)),
    };
    parse_input_specs(files, invocation);
    extract_stored_names(inputs);
    look_up_stored_arrays(inputs, columns, invocation);
    read_paired_files(pairing, invocation, inputs->zone);
    check_column_order(inputs, columns, invocation);
    if (pairing->do_indexes_differ && !is_align_enabled)
        fputs("pairscore: the pandas indexes of the two tables differ, so they are sent as "
              "observation ids; --key names other ids, and --by-position ignores them\n",
              stderr);
    if (is_align_enabled && !ids_are_present(&files[PAIR_TARGET_IDS].ids) &&
        !ids_are_present(&files[PAIR_PREDICTION_IDS].ids) &&
        (is_table(&files[PAIR_TARGET]) || is_table(&files[PAIR_PREDICTION])))
        die(EXIT_USAGE, "--adapt align requires observation ids; specify their column with --key, "
                        "or omit align to pair the rows by position");
}

void score_inputs_free(struct score_inputs *inputs)
{
    msgpack_zone_free(inputs->zone);
}

void put_ids(struct pairscore_request *request, const char *key, const struct ids *ids)
{
    if (ids->numbers)
        pairscore_put_array(
            request, key,
            &(struct pairscore_array){
                .data = ids->numbers, .dtype = "int64", .ndim = 1, .shape = {(int64_t)ids->count}});
    else if (ids->strings)
        ids_encode(request_begin_value(request, key), ids);
}

static const char *get_pair_by_parameter(const struct pairing *pairing)
{
    if (!pairing->are_ids_inferred)
        return "ids";
    return pairing->is_by_position ? "position" : "index";
}

void score_inputs_put(struct pairscore_request *request, const struct score_inputs *inputs)
{
    const struct input *files = inputs->pairing.inputs;

    for (size_t i = 0; i < PAIR_ARRAY_COUNT; i++) {
        if (inputs->stored_names[i])
            pairscore_put_array(request, parameter_names[i],
                                &(struct pairscore_array){.ref = inputs->stored_names[i]});
        else
            request_put_array(request, parameter_names[i], &files[i].array);
    }
    for (size_t i = PAIR_TARGET_IDS; i < PAIR_INPUT_COUNT; i++)
        put_ids(request, parameter_names[i], &files[i].ids);
    if (pairing_has_stored_array(&inputs->pairing))
        pairscore_put_text(request, "pair_by", get_pair_by_parameter(&inputs->pairing));
}
