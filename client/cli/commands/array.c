/* `array put`, `share`, `get`, `list` and `drop`: arrays stored in the ledger. */
#include <stdlib.h>

#include "client/cli/support/allocation.h"
#include "client/cli/support/json_output.h"
#include "client/cli/support/listing.h"
#include "client/cli/support/member.h"
#include "client/cli/support/next_step.h"
#include "client/cli/support/output_file.h"
#include "client/cli/support/quantity.h"
#include "client/cli/support/remote.h"
#include "client/cli/support/score_inputs.h"
#include "client/cli/support/suggest.h"
#include "client/formats/npy.h"
#include "client/lib/request.h"
#include "client/lib/value.h"

/* Returns the first operand or nullptr. A leading "@", as in an input of `score`, is skipped. */
static const char *get_array_name(const struct invocation *invocation)
{
    const char *name = invocation->operands[0];

    return name && *name == '@' ? name + 1 : name;
}

static void print_stored_array(struct invocation *invocation, const struct pairscore_value *array)
{
    char reference[NAME_BYTES_MAX + 2];

    snprintf(reference, sizeof reference, "@%s", member_get_string(array, "name"));
    print_line("Stored %s: %s %s, %s%s, %s.", reference, member_format_shape(array, "shape").text,
               member_get_string(array, "dtype"),
               format_byte_size(member_get_integer(array, "bytes")).text,
               pairscore_get(array, "ids_sha256") ? ", with ids" : "",
               member_is_true(array, "shared") ? "shared" : "private");
    suggest_command(invocation, "Score against it", "score", STRING_LIST(reference, "PREDICTION"));
}

/* Puts the names of the id columns, unless one is unnamed. */
static void put_key(struct pairscore_request *request, const struct input *ids)
{
    char key[NOTE_BYTES_MAX] = "";
    size_t size = 0;

    for (size_t i = 0; i < ids->column_count; i++) {
        struct slice name = ids->file->columns.names[ids->columns[i]];
        if (name.size == 0 || size + name.size + 1 >= sizeof key)
            return;
        size += (size_t)snprintf(key + size, sizeof key - size, "%s%.*s", i ? "," : "",
                                 (int)name.size, name.bytes);
    }
    pairscore_put_text(request, "key", key);
}

static void put_column_names(struct pairscore_request *request, const struct input *input)
{
    if (input->column_count < 2 || input->file->is_headerless)
        return;
    msgpack_packer *packer = request_begin_value(request, "axis_names");
    msgpack_pack_map(packer, 1);
    pack_string(packer, "columns");
    msgpack_pack_array(packer, input->column_count);
    for (size_t i = 0; i < input->column_count; i++)
        pack_slice(packer, input->file->columns.names[input->columns[i]]);
}

static enum exit_status run_array_put(struct invocation *invocation)
{
    msgpack_zone *zone = check_allocation(msgpack_zone_new(MSGPACK_ZONE_CHUNK_SIZE));
    /* The array will be paired with others that are not known yet, like a stored one. */
    struct pairing pairing = {
        .inputs[PAIR_TARGET].spec = invocation->operands[1],
        .is_stored[PAIR_PREDICTION] = true,
        .unnamed_key_remedy =
            "but would not be stored, so another row order would go undetected; "
            "name the id columns with --key, or use --by-position to store no ids",
    };
    const struct ids *ids = &pairing.inputs[PAIR_TARGET_IDS].ids;

    read_paired_files(&pairing, invocation, zone);
    struct pairscore_request *request = begin_request(invocation);
    pairscore_put_text(request, "name", get_array_name(invocation));
    request_put_array(request, "array", &pairing.inputs[PAIR_TARGET].array);
    put_column_names(request, &pairing.inputs[PAIR_TARGET]);
    put_ids(request, "ids", ids);
    pairscore_put_bool(request, "shared", has_option(invocation, "shared"));
    if (ids_are_present(ids))
        put_key(request, &pairing.inputs[PAIR_TARGET_IDS]);
    struct pairscore_value *result = call_method(invocation, request);
    if (ids_are_present(ids) && !pairscore_get(result, "ids_sha256")) {
        print_paragraph(stderr, 0,
                        "pairscore: @%s is already stored without ids, so it is paired by "
                        "position; use another name to store it with ids",
                        get_array_name(invocation));
        if (pairing.key)
            exit(EXIT_USAGE);
    }
    print_result(invocation, result, print_stored_array);
    msgpack_zone_free(zone);
    return EXIT_OK;
}

static void print_shared_array(struct invocation *, const struct pairscore_value *array)
{
    print_line("Shared @%s. Every token with the role score can read it and score against it.",
               member_get_string(array, "name"));
}

static enum exit_status run_array_share(struct invocation *invocation)
{
    struct pairscore_request *request = begin_request(invocation);

    pairscore_put_text(request, "name", get_array_name(invocation));
    print_result(invocation, call_method(invocation, request), print_shared_array);
    return EXIT_OK;
}

static enum exit_status run_array_get(struct invocation *invocation)
{
    const char *path = get_required_option(invocation, "output");
    const char *name = get_array_name(invocation);
    const char *score_id = get_option(invocation, "id"), *input = get_option(invocation, "input");
    struct array array;
    struct error error;

    if (name ? score_id || input : !score_id || !input)
        die(EXIT_USAGE, "specify either the array's NAME, or both --id and --input of a score");
    FILE *file = output_file_open(path, 0666, nullptr);
    struct pairscore_request *request = begin_request(invocation);
    pairscore_put_text(request, "name", name);
    pairscore_put_text(request, "id", score_id);
    pairscore_put_text(request, "input", input);
    struct pairscore_value *result = call_method(invocation, request);

    const struct pairscore_value *encoded_array = pairscore_get(result, "array");
    msgpack_zone *zone = check_allocation(msgpack_zone_new(MSGPACK_ZONE_CHUNK_SIZE));
    if (!array_decode(value_get_object(encoded_array), zone, &array, &error) ||
        !npy_write(file, &array, &error))
        die(EXIT_FAULT, "cannot write %s: %s", path, error.message);
    output_file_commit(file);
    if (invocation->is_json) {
        struct json_writer writer = begin_json_line();
        json_write_string(json_write_key(&writer, "dtype"), dtype_get_name(array.dtype));
        copy_json_member(&writer, encoded_array, "shape");
        end_json_line(&writer);
    } else {
        print_line("Wrote %s: %s %s.", path, format_shape(&array.shape).text,
                   dtype_get_name(array.dtype));
    }
    msgpack_zone_free(zone);
    pairscore_free(result);
    return EXIT_OK;
}

static void add_array_row(struct table *table, const struct pairscore_value *array)
{
    bool is_accessible = pairscore_get(array, "sha256");
    struct short_string size = is_accessible ? format_byte_size(member_get_integer(array, "bytes"))
                                             : (struct short_string){};
    const char *has_ids = pairscore_get(array, "ids_sha256") ? "yes" : "no";

    table_add_text(table, member_get_string(array, "name"));
    table_add_text(table, is_accessible ? member_format_shape(array, "shape").text : "");
    table_add_text(table, member_get_string(array, "dtype"));
    table_add_text(table, member_is_true(array, "dropped") ? "dropped" : size.text);
    table_add_text(table, member_format_time(array, "created_at").text);
    table_add_text(table, member_get_string(array, "created_by"));
    table_add_text(table, member_get_string(array, "sha256"));
    table_add_text(table, is_accessible ? has_ids : "");
    table_add_text(table, member_is_true(array, "shared") ? "shared" : "private");
}

static enum exit_status run_array_list(struct invocation *invocation)
{
    const struct listing listing = {
        .items_key = "arrays",
        .titles = STRING_LIST("NAME", "SHAPE", "DTYPE", "SIZE", "STORED", "BY", "SHA256", "IDS",
                              "ACCESS"),
        .add_row = add_array_row,
    };

    listing_print(invocation, &listing);
    return EXIT_OK;
}

static void print_references(const struct pairscore_value *values, bool is_skipped)
{
    const struct pairscore_value *item;

    print_line(is_skipped ? "Skipped %s, which is still needed by:"
                          : "The forced drop of %s also affects:",
               member_get_string(values, "sha256"));
    for (size_t i = 0; (item = member_get_item(values, "names", i)); i++)
        print_line("  @%s", pairscore_text(item));
    for (size_t i = 0; (item = member_get_item(values, "ids", i)); i++)
        print_line("  %s", pairscore_text(item));
    if (member_is_true(values, "more"))
        print_line("  and more");
}

static bool is_digest_skipped(const struct pairscore_value *result,
                              const struct pairscore_value *values)
{
    const struct pairscore_value *digest;

    for (size_t i = 0; (digest = member_get_item(result, "shared", i)); i++)
        if (member_equals(values, "sha256", pairscore_text(digest)))
            return true;
    return false;
}

static void print_dropped_arrays(struct invocation *invocation,
                                 const struct pairscore_value *result)
{
    size_t dropped_count = pairscore_count(pairscore_get(result, "dropped"));
    bool is_dry_run = has_option(invocation, "dry-run");
    const struct pairscore_value *values;

    print_line("%s the values of %s (%s). Shapes, digests and scores remain in the ledger.",
               is_dry_run ? "Would erase" : "Erased",
               format_quantity((int64_t)dropped_count, "array").text,
               format_byte_size(member_get_integer(result, "bytes")).text);
    for (size_t i = 0; (values = member_get_item(result, "references", i)); i++)
        print_references(values, is_digest_skipped(result, values));
    if (member_get_item(result, "counts", 0))
        print_reclassification(invocation, result);
    if (is_dry_run)
        suggest_rerun(invocation, stdout, "Nothing was written. Next, drop them", "dry-run",
                      nullptr);
}

static enum exit_status run_array_drop(struct invocation *invocation)
{
    size_t selector_count =
        invocation->operand_count + has_option(invocation, "sha256") + has_option(invocation, "id");

    if (selector_count != 1)
        die(EXIT_USAGE, "specify exactly one of the array's NAME, its --sha256, or a score's --id");
    struct pairscore_request *request = begin_request(invocation);

    pairscore_put_text(request, "name", get_array_name(invocation));
    pairscore_put_text(request, "sha256", get_option(invocation, "sha256"));
    pairscore_put_text(request, "id", get_option(invocation, "id"));
    pairscore_put_text(request, "reason", get_option(invocation, "reason"));
    pairscore_put_bool(request, "force", has_option(invocation, "force"));
    pairscore_put_bool(request, "dry_run", has_option(invocation, "dry-run"));
    print_result(invocation, call_method(invocation, request), print_dropped_arrays);
    return EXIT_OK;
}

const struct command array_put_command = {
    .section_title = "Operate",
    .name = "array put",
    .synopsis = "NAME INPUT",
    .operands_min = 2,
    .operands_max = 2,
    .summary = "Store an array, to score against as @NAME",
    .description =
        "NAME is permanently bound to the array's values, dtype, shape and ids. The ids are the\n"
        "file's column named id, else its pandas index, else its column named index.\n",
    .options =
        (const struct command_option[]){
            {"key", "A,B", "column or columns of the observation ids to store", false},
            {"by-position", nullptr, "store no ids", false},
            {"shared", nullptr, "let every score token use and read it; the default is private",
             false},
            {},
        },
    .method = &methods[METHOD_INDEX_array_put],
    .tables = TABLES_IN_INPUTS,
    .run = run_array_put,
};

const struct command array_share_command = {
    .name = "array share",
    .synopsis = "NAME",
    .operands_min = 1,
    .operands_max = 1,
    .summary = "Let every score token use and read a stored array",
    .description = "An array is private to its creator and admins until one of them shares it.\n"
                   "Sharing cannot be undone.\n",
    .method = &methods[METHOD_INDEX_array_share],
    .run = run_array_share,
};

const struct command array_get_command = {
    .name = "array get",
    .synopsis = "[NAME] -o FILE.npy",
    .operands_max = 1,
    .summary = "Write a stored or retained array to a .npy file",
    .options =
        (const struct command_option[]){
            {"output", "FILE", "output file; also -o", false},
            {"id", "ID", "instead of NAME: the score that retains the array", false},
            {"input", "WHICH", "with --id: target, prediction or weights", false},
            {},
        },
    .method = &methods[METHOD_INDEX_array_get],
    .run = run_array_get,
};

const struct command array_list_command = {
    .name = "array list",
    .synopsis = "",
    .summary = "List the stored arrays",
    .method = &methods[METHOD_INDEX_array_list],
    .run = run_array_list,
};

const struct command array_drop_command = {
    .name = "array drop",
    .synopsis = "[NAME]",
    .operands_max = 1,
    .summary = "Erase an array's values from the ledger",
    .description =
        "Equal values are stored once. If another name or score needs them, a drop by NAME or\n"
        "--sha256 is refused, and --id skips them until their last reference is dropped.\n",
    .options =
        (const struct command_option[]){
            {"sha256", "DIGEST", "instead of NAME: the array's digest", false},
            {"id", "ID", "instead of NAME: the arrays that this score retains", false},
            {"reason", "TEXT", "reason to record in the ledger", false},
            {"force", nullptr, "also erase values that other names or scores need", false},
            {"dry-run", nullptr, "show the effect, but write nothing", false},
            {},
        },
    .method = &methods[METHOD_INDEX_array_drop],
    .run = run_array_drop,
};
