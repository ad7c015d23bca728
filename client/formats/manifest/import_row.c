#include "client/formats/manifest/import_row.h"

#include <math.h>

#include "client/formats/csv/cell.h"
#include "client/formats/python_json.h"
#include "schema/json_reader.h"

static_assert(KEY_COUNT <= 64, "present_keys needs one bit for each key");
static_assert(RETAINED_INPUT_COUNT == PAIR_WEIGHTS_IDS, "file keys are in enum pair_input's order");

/* A map16 header. import_row_finish stores the member count in its last byte. */
static constexpr unsigned char MAP_HEADER[] = {0xde, 0, 0};

static const char *get_key_name(enum key_id id)
{
    return manifest_key_definitions[id].name;
}

static enum value_type get_value_type(enum key_id id)
{
    return manifest_key_definitions[id].type;
}

/* On the wire, a key such as `target_file` is replaced by the key of its array, `target`. */
static enum key_id get_wire_key(enum key_id id)
{
    return get_value_type(id) == VALUE_INPUT_SPEC ? id - KEY_TARGET_FILE + KEY_TARGET : id;
}

/* The packer's callback. import_row_finish reports a failure. */
static int append_bytes(void *context, const char *bytes, size_t size)
{
    struct map_builder *map = context;

    map->is_out_of_memory |= size && msgpack_sbuffer_write(&map->buffer, bytes, size) != 0;
    return 0;
}

static void reset_map(struct map_builder *map)
{
    msgpack_sbuffer_clear(&map->buffer);
    msgpack_packer_init(&map->packer, map, append_bytes);
    map->member_count = 0;
}

/* Packs `name`, and returns the packer for the member's value. */
static msgpack_packer *add_member(struct map_builder *map, struct slice name)
{
    map->member_count++;
    pack_slice(&map->packer, name);
    return &map->packer;
}

static msgpack_packer *pack_key(struct import_row *row, enum key_id id)
{
    return add_member(&row->members, slice_from_string(get_key_name(id)));
}

static bool has_key(const struct import_row *row, enum key_id id)
{
    return row->present_keys & UINT64_C(1) << id;
}

static bool mark_key_present(struct import_row *row, enum key_id id, struct error *error)
{
    id = get_wire_key(id);
    if (has_key(row, id))
        return fail(error, ERROR_BAD_REQUEST, "%s is specified twice; remove one",
                    get_key_name(id));
    row->present_keys |= UINT64_C(1) << id;
    return true;
}

bool import_row_begin(struct import_row *row, struct error *error)
{
    if (!row->zone && !(row->zone = msgpack_zone_new(MSGPACK_ZONE_CHUNK_SIZE)))
        return fail_out_of_memory(error);
    msgpack_zone_clear(row->zone);
    reset_map(&row->members);
    reset_map(&row->labels);
    append_bytes(&row->members, (const char *)MAP_HEADER, sizeof MAP_HEADER);
    row->present_keys = 0;
    row->is_multi_output = false;
    row->pairing = (struct pairing){.key_syntax = "key=", .position_syntax = "by_position=true"};
    return true;
}

void import_row_close(struct import_row *row)
{
    msgpack_zone_free(row->zone);
    msgpack_sbuffer_destroy(&row->members.buffer);
    msgpack_sbuffer_destroy(&row->labels.buffer);
}

static bool add_number(struct import_row *row, enum key_id id, double number, struct error *error)
{
    if (get_value_type(id) == VALUE_DOUBLE)
        msgpack_pack_double(pack_key(row, id), number);
    else if (number >= 0 && number <= 0x1p53 && number == floor(number))
        msgpack_pack_int64(pack_key(row, id), (int64_t)number);
    else
        return fail(error, ERROR_BAD_REQUEST, "expected an integer from 0 to 2^53, got %s",
                    format_double(number).text);
    return true;
}

static bool add_bool(struct import_row *row, enum key_id id, struct slice text, struct error *error)
{
    /* Odd indexes are true. */
    static const char *const keywords[] = {"false", "true", "no", "yes", "0", "1",
                                           "0.0",   "1.0",  "f",  "t",   "n", "y"};
    int index = csv_cell_find_keyword(text, keywords, COUNT_OF(keywords));

    if (index < 0)
        return fail(error, ERROR_BAD_REQUEST, "expected true or false, got \"%.*s\"",
                    SLICE_ARGS(text));
    if (id == KEY_BY_POSITION)
        row->pairing.is_by_position = index % 2;
    else
        pack_bool(pack_key(row, id), index % 2);
    return true;
}

static bool add_labels(struct import_row *row, json_t *labels, struct error *error)
{
    for (void *iterator = json_object_iter(labels); iterator;
         iterator = json_object_iter_next(labels, iterator)) {
        struct manifest_key key = {KEY_SINGLE_LABEL,
                                   slice_from_string(json_object_iter_key(iterator))};
        if (!import_row_add_json(row, key, json_object_iter_value(iterator), error))
            return false;
    }
    return true;
}

/* `value` is a JSON list or object. */
static bool add_container(struct import_row *row, enum key_id id, json_t *value,
                          struct error *error)
{
    enum value_type type = get_value_type(id);

    if (type == VALUE_LABELS && json_is_object(value))
        return add_labels(row, value, error);
    if (!json_is_array(value) || (type != VALUE_UNPARSED && type != VALUE_LIST))
        return fail(error, ERROR_BAD_REQUEST, "the value cannot be a JSON %s",
                    json_is_array(value) ? "list" : "object");
    row->pairing.has_inline_ids |= id == KEY_TARGET_IDS || id == KEY_PREDICTION_IDS;
    pack_json(pack_key(row, id), value, python_json_get_number);
    return true;
}

static bool add_json_text(struct import_row *row, enum key_id id, struct slice text,
                          struct error *error)
{
    const char *end = text.bytes + text.size;
    struct source_position position = {text.bytes, 1};
    json_t *value = python_json_parse(&position, end, error);
    bool ok = value &&
              (position.pointer == end ||
               fail(error, ERROR_BAD_REQUEST, "unexpected text after the JSON value")) &&
              add_container(row, id, value, error);

    json_decref(value);
    if (!ok && id == KEY_LABELS)
        error_append(error, "; write {\"KEY\": \"VALUE\"}, or use one label.KEY field per label");
    else if (!ok)
        error_append(error, "; write a JSON list, or specify a file in %s_file", get_key_name(id));
    return ok;
}

/* Copies a spec or a key to *copy. */
static bool copy_selector(struct import_row *row, struct slice text, const char **copy,
                          struct error *error)
{
    if (memchr(text.bytes, '\0', text.size))
        return fail(error, ERROR_BAD_REQUEST, "a path or column name cannot contain a NUL byte");
    *copy = zone_copy_slice(row->zone, text).bytes;
    return *copy || fail_out_of_memory(error);
}

static bool add_parsed_text(struct import_row *row, enum key_id id, struct slice text,
                            struct error *error)
{
    double number;

    switch (get_value_type(id)) {
    case VALUE_DOUBLE:
    case VALUE_UNSIGNED:
        return csv_cell_parse_number(text, row->decimal_mark, &number, error) &&
               add_number(row, id, number, error);
    case VALUE_BOOL:
        return add_bool(row, id, text, error);
    case VALUE_LABELS:
    case VALUE_LIST:
        return add_json_text(row, id, text, error);
    case VALUE_INPUT_SPEC:
        return copy_selector(row, text, &row->pairing.inputs[id - KEY_TARGET_FILE].spec, error);
    case VALUE_STRING:
    case VALUE_UNPARSED:
        break;
    }
    if (id == KEY_KEY)
        return copy_selector(row, text, &row->pairing.key, error);
    if (id == KEY_METRIC)
        row->is_multi_output = metric_name_is_multi_output(text);
    pack_slice(pack_key(row, id), text);
    return true;
}

static bool add_label(struct import_row *row, struct slice name, struct slice text,
                      struct error *error)
{
    if (text.size)
        pack_slice(add_member(&row->labels, name), text);
    else if (row->is_amendment)
        return fail(error, ERROR_BAD_REQUEST,
                    "a single label cannot be removed; remove all labels with labels=, then add "
                    "the others again");
    return true;
}

/* "NA" is a valid string and "NaN" a valid score, so those types are missing only if empty. */
static bool is_missing_value(enum key_id id, struct slice text)
{
    enum value_type type = get_value_type(id);

    return type == VALUE_STRING || type == VALUE_DOUBLE ? text.size == 0
                                                        : csv_cell_is_missing(text);
}

bool import_row_add_text(struct import_row *row, struct manifest_key key, struct slice text,
                         struct error *error)
{
    text = slice_trim(text);
    if (key.id == KEY_SINGLE_LABEL)
        return add_label(row, key.label_name, text, error);
    if (!is_missing_value(key.id, text))
        return mark_key_present(row, key.id, error) && add_parsed_text(row, key.id, text, error);
    if (!row->is_amendment || key.id == KEY_KEY || key.id == KEY_BY_POSITION)
        return true;
    if (key.id != KEY_LABELS)
        msgpack_pack_nil(pack_key(row, get_wire_key(key.id)));
    return mark_key_present(row, key.id, error);
}

bool import_row_add_json(struct import_row *row, struct manifest_key key, json_t *value,
                         struct error *error)
{
    struct short_string buffer;
    double number;

    if (key.id == KEY_SCORE && python_json_get_number(value, &number))
        return mark_key_present(row, key.id, error) && add_number(row, key.id, number, error);
    if (python_json_is_missing(value))
        return true;
    if (json_is_array(value) || json_is_object(value)) {
        if (key.id == KEY_SINGLE_LABEL)
            return fail(error, ERROR_BAD_REQUEST,
                        "label \"%.*s\" must be a string, a number or a boolean",
                        SLICE_ARGS(key.label_name));
        return mark_key_present(row, key.id, error) && add_container(row, key.id, value, error);
    }
    /* Versions 1.10 and 1.1 differ, but are equal as numbers. */
    if (key.id != KEY_SINGLE_LABEL && get_value_type(key.id) == VALUE_STRING && json_is_real(value))
        return fail(error, ERROR_BAD_REQUEST,
                    "a number with a decimal point or an exponent loses its original text; write "
                    "it as a quoted string");
    return import_row_add_text(row, key, python_json_format_scalar(value, &buffer), error);
}

static enum input_kind get_input_kind(const struct import_row *row, enum key_id id)
{
    if (id == KEY_TARGET_IDS || id == KEY_PREDICTION_IDS)
        return INPUT_IDS;
    return row->is_multi_output && id != KEY_WEIGHTS ? INPUT_MATRIX : INPUT_VALUES;
}

/* Prefixes `error` with the key of the input that caused it: the last of the shortest prefix of the
 * inputs that fails with the same message. */
static void prefix_failed_input(struct import_row *row, struct error *error)
{
    struct error prefix_error;

    for (size_t i = 0; error->code != ERROR_ID_MISMATCH && i < RETAINED_INPUT_COUNT; i++) {
        if (inputs_read(row->pairing.inputs, i + 1, row->base_directory, row->zone,
                        &prefix_error) ||
            strcmp(prefix_error.message, error->message) != 0)
            continue;
        bool is_key = row->pairing.key && i >= PAIR_TARGET_IDS;
        error_prefix(error, "%s", get_key_name(is_key ? KEY_KEY : KEY_TARGET_FILE + i));
        if (is_key)
            error_append(error, ". If key is a label, rename it to label.key");
        return;
    }
}

/* The ledger has no ids for a pair that was paired by position, so the ids of a file that replaces
 * one side cannot be compared with the other side. */
static bool check_amended_side(const struct pairing *pairing, struct error *error)
{
    for (size_t i = 0; i < PAIR_ARRAY_COUNT; i++) {
        const struct ids *ids = &pairing->inputs[PAIR_TARGET_IDS + i].ids;
        if ((pairing->are_ids_inferred || i == PAIR_WEIGHTS) && ids_are_present(ids) &&
            !ids_are_row_counter(ids))
            return fail(error, ERROR_ID_MISMATCH,
                        "%s: the file has ids, which cannot be compared with the retained arrays; "
                        "specify both target_file and prediction_file, or use by_position=true if "
                        "the rows are in the same order",
                        get_key_name(KEY_TARGET_FILE + i));
    }
    return true;
}

static bool read_inputs(struct import_row *row, struct error *error)
{
    struct pairing *pairing = &row->pairing;
    bool has_ids = has_key(row, KEY_TARGET_IDS) || has_key(row, KEY_PREDICTION_IDS);
    bool has_files = false;

    for (size_t i = 0; i < RETAINED_INPUT_COUNT; i++) {
        pairing->inputs[i].kind = get_input_kind(row, KEY_TARGET + i);
        has_files |= pairing->inputs[i].spec != nullptr;
    }
    if (!has_files && row->is_amendment && (pairing->key || pairing->is_by_position))
        return fail(error, ERROR_BAD_REQUEST,
                    "key and by_position apply to files; also specify target_file and "
                    "prediction_file");
    /* Without files there is nothing to pair, so `key` is an ordinary label. */
    if (!has_files)
        return !pairing->key ||
               add_label(row, slice_from_string("key"), slice_from_string(pairing->key), error);
    if (pairing->key && has_ids)
        return fail(error, ERROR_BAD_REQUEST,
                    "specify key, or target_ids and prediction_ids, not both");
    for (size_t i = PAIR_TARGET; i <= PAIR_PREDICTION; i++)
        pairing->is_stored[i] = row->is_amendment && !has_key(row, KEY_TARGET + i);
    pairing->unnamed_key_remedy =
        "but cannot be compared with the retained arrays; specify both target_file and "
        "prediction_file, or use by_position=true if the rows are in the same order";
    if (pairing_read(pairing, row->base_directory, row->zone, error))
        return check_amended_side(pairing, error);
    prefix_failed_input(row, error);
    return false;
}

static bool pack_inputs(struct import_row *row, struct error *error)
{
    for (size_t i = 0; i < RETAINED_INPUT_COUNT; i++) {
        const struct input *input = &row->pairing.inputs[i];
        enum key_id id = KEY_TARGET + i;
        if (!input->spec)
            continue;
        if (input->array.size > MESSAGE_BYTES_DEFAULT)
            return fail(error, ERROR_TOO_LARGE,
                        "%s: the array exceeds the retention limit of %d GiB; omit this field",
                        get_key_name(KEY_TARGET_FILE + i), (int)(MESSAGE_BYTES_DEFAULT >> 30));
        if (input->kind == INPUT_IDS)
            ids_encode(pack_key(row, id), &input->ids);
        else
            array_encode(pack_key(row, id), &input->array);
        if (id <= KEY_PREDICTION && (input->from_text || row->is_amendment) &&
            !has_key(row, KEY_TARGET_FROM_TEXT + i))
            pack_bool(pack_key(row, KEY_TARGET_FROM_TEXT + i), input->from_text);
    }
    /* The retained ids would otherwise go on aligning the rows. */
    for (enum key_id id = KEY_TARGET_IDS; id <= KEY_PREDICTION_IDS; id++)
        if (row->is_amendment && row->pairing.is_by_position && row->pairing.are_ids_inferred &&
            (has_key(row, KEY_TARGET) || has_key(row, KEY_PREDICTION)) && !has_key(row, id))
            msgpack_pack_nil(pack_key(row, id));
    return true;
}

bool import_row_has_score(const struct import_row *row)
{
    return has_key(row, KEY_SCORE);
}

bool import_row_finish(struct import_row *row, struct slice *map, struct error *error)
{
    struct map_builder *members = &row->members, *labels = &row->labels;

    for (enum key_id id = KEY_ID; id <= KEY_SCORE; id++)
        if (!row->is_amendment && !has_key(row, id))
            return fail(error, ERROR_BAD_REQUEST,
                        "%s: the value is missing; every row needs an id and a score",
                        get_key_name(id));
    if (!read_inputs(row, error) || !pack_inputs(row, error))
        return false;
    if (row->trust_by_default && has_key(row, KEY_TARGET) && !has_key(row, KEY_TRUSTED))
        pack_bool(pack_key(row, KEY_TRUSTED), true);
    if (row->is_version_unconfirmed_by_default && !has_key(row, KEY_VERSION_CONFIRMED))
        pack_bool(pack_key(row, KEY_VERSION_CONFIRMED), false);
    if (labels->member_count > 0 || (row->is_amendment && has_key(row, KEY_LABELS))) {
        msgpack_pack_map(pack_key(row, KEY_LABELS), labels->member_count);
        append_bytes(members, labels->buffer.data, labels->buffer.size);
    }
    if (members->is_out_of_memory || labels->is_out_of_memory)
        return fail_out_of_memory(error);
    members->buffer.data[sizeof MAP_HEADER - 1] = (char)members->member_count;
    *map = (struct slice){members->buffer.data, members->buffer.size};
    return true;
}
