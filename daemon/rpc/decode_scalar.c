#include "daemon/rpc/decode_scalar.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>

#include "daemon/base/labels.h"
#include "daemon/base/utf8.h"
#include "daemon/service/all_metrics.h"
#include "schema/metric_name.h"
#include "schema/timestamp.h"

bool fail_wrong_type(struct call *call, const char *expected, const msgpack_object *object)
{
    return fail_bad_request(call, "expected %s, got %s", expected, wire_get_type_name(object));
}

bool decode_text(struct call *call, const msgpack_object *object, size_t size_max,
                 struct slice *text)
{
    *text = wire_get_slice(object);
    if (!text->bytes)
        return fail_wrong_type(call, "text", object);
    if (text->size > size_max)
        return call_fail(call, ERROR_TOO_LARGE,
                         "the text has %zu bytes, but the limit is %zu; shorten it", text->size,
                         size_max);
    return slice_is_valid_utf8(*text) ||
           fail_bad_request(
               call, "the text is not valid UTF-8 or contains NUL; encode it as UTF-8 without NUL");
}

bool decode_name(struct call *call, const msgpack_object *object, struct slice *name)
{
    return decode_text(call, object, NAME_BYTES_MAX, name) &&
           (name->size > 0 ||
            fail_bad_request(call, "the name is empty; specify one, or omit the parameter"));
}

/* Converts the map of a NumPy scalar to a number, and returns any other value unchanged. */
static msgpack_object unwrap_number(struct call *call, const msgpack_object *object)
{
    msgpack_object number = *object;

    if (object->type == MSGPACK_OBJECT_MAP)
        (void)array_unwrap_scalar(object, call->zone, &number);
    return number;
}

bool decode_count(struct call *call, const msgpack_object *object, int64_t *count)
{
    msgpack_object number = unwrap_number(call, object);
    double value;

    /* pandas converts an integer column to float if it has a missing value. */
    if (wire_get_double(&number, &value) && value == trunc(value) && fabs(value) < 0x1p53)
        *count = (int64_t)value;
    else if (!wire_get_integer(&number, count))
        return fail_wrong_type(call, "an integer below 2^63, or nil if it is unknown", object);
    return *count >= 0 ||
           fail_bad_request(call, "expected a non-negative integer, got %" PRId64, *count);
}

bool decode_double(struct call *call, const msgpack_object *object, struct optional_real *result)
{
    msgpack_object number = unwrap_number(call, object);

    result->is_known = wire_get_double(&number, &result->value);
    return result->is_known || fail_wrong_type(call, "a number", object);
}

bool decode_time(struct call *call, const msgpack_object *object, bool is_range_end,
                 struct optional_integer *time)
{
    struct error *error = &call->failure.error;
    struct time_range range;
    struct slice text;
    double seconds;

    if (wire_get_double(object, &seconds)
            ? !timestamp_from_seconds(seconds, &range, error)
            : !decode_name(call, object, &text) || !timestamp_parse(text, &range, error))
        return false;
    *time = KNOWN_INTEGER(is_range_end ? range.last : range.first);
    return true;
}

bool decode_shape(struct call *call, const msgpack_object *object, struct optional_shape *shape)
{
    shape->is_known =
        wire_get_shape(object, &shape->value) || shape_parse(wire_get_slice(object), &shape->value);
    return shape->is_known ||
           fail_bad_request(call,
                            "expected a shape such as [3, 1], (3,) or torch.Size([3, 1]), with at "
                            "most %d axes and -1 only on the first",
                            SHAPE_AXES_MAX);
}

bool decode_dtype(struct call *call, const msgpack_object *object, enum dtype *dtype)
{
    struct slice name;

    if (!decode_name(call, object, &name))
        return false;
    *dtype = dtype_parse(name, nullptr);
    return *dtype ||
           fail_bad_request(
               call,
               "\"%.*s\" is not a dtype with an explicit size; use a form such as float32, "
               "torch.float32 or <f4",
               SLICE_ARGS(name));
}

bool decode_digest(struct call *call, const msgpack_object *object, struct digest *digest)
{
    struct slice text = slice_trim(wire_get_slice(object));

    digest->is_known = parse_hex(text, digest->bytes, DIGEST_BYTES);
    if (digest->is_known)
        return true;
    if (!slice_is_valid_utf8(text))
        return fail_wrong_type(call, "a SHA-256 digest of 64 hexadecimal digits", object);
    return fail_bad_request(
        call, "expected a SHA-256 digest of 64 hexadecimal digits, got \"%.*s\"", SLICE_ARGS(text));
}

bool decode_enum(struct call *call, const struct enum_names *names, const msgpack_object *object,
                 unsigned *value)
{
    struct slice name;
    const char *separator = "";

    if (!decode_name(call, object, &name))
        return false;
    int index = slice_find_index(name, names->names, names->count);
    *value = index < 0 ? 0 : (unsigned)index;
    if (*value)
        return true;
    error_set(&call->failure.error, ERROR_BAD_REQUEST, "\"%.*s\" is unknown; use one of",
              SLICE_ARGS(name));
    for (size_t i = 0; i < names->count; i++)
        if (names->names[i]) {
            error_append(&call->failure.error, "%s %s", separator, names->names[i]);
            separator = ",";
        }
    return false;
}

msgpack_object_array get_list_items(const msgpack_object *object)
{
    if (object->type == MSGPACK_OBJECT_ARRAY)
        return object->via.array;
    return (msgpack_object_array){1, (msgpack_object *)object};
}

bool decode_adapters(struct call *call, const msgpack_object *object, unsigned *adapters)
{
    msgpack_object_array list = get_list_items(object);
    struct slice names;
    unsigned parsed;

    for (uint32_t i = 0; i < list.size; i++) {
        if (!decode_text(call, &list.ptr[i], NAME_BYTES_MAX, &names))
            return false;
        if (!adapters_parse(names, &parsed))
            return fail_bad_request(call, "\"%.*s\" is not an adapter; the adapters are %s",
                                    SLICE_ARGS(names), format_adapters(ADAPTERS_ALL).text);
        *adapters |= parsed;
    }
    return true;
}

bool decode_metric_selection(struct call *call, const msgpack_object *object,
                             struct metric_selection *selection)
{
    struct contract_list *selected = &selection->contracts;
    msgpack_object_array list = get_list_items(object);
    struct slice name;

    if (list.size > CONTRACTS_PER_REQUEST_MAX)
        return call_fail(call, ERROR_TOO_LARGE,
                         "a request may have at most %zu metrics, got %u; split the list",
                         CONTRACTS_PER_REQUEST_MAX, list.size);
    struct contract *contracts = call_allocate(call, list.size, sizeof *contracts);
    if (!contracts)
        return false;
    *selected = (struct contract_list){.items = contracts};
    for (uint32_t i = 0; i < list.size; i++) {
        struct contract *contract = &contracts[selected->count];
        if (!decode_name(call, &list.ptr[i], &name))
            return false;
        if (metric_name_is_all(name)) {
            if (selection->includes_all)
                return fail_bad_request(call, "all occurs twice; list each metric once");
            selection->includes_all = true;
            continue;
        }
        if (!contract_parse(name, contract, &call->failure.error))
            return false;
        if (contract_list_contains(selected, contract))
            return fail_bad_request(call, "%s occurs twice; list each metric once",
                                    contract_format_name(contract).text);
        selected->count++;
    }
    selection->is_list = object->type == MSGPACK_OBJECT_ARRAY || selection->includes_all;
    if (selection->includes_all)
        return all_metrics_append(call, selected);
    return list.size > 0 ||
           fail_bad_request(call, "the list is empty; specify a metric, or omit the parameter");
}

static bool decode_label_value(struct call *call, const msgpack_object *object, struct slice *text)
{
    struct short_string formatted;
    msgpack_object value = unwrap_number(call, object);

    if (value.type == MSGPACK_OBJECT_BOOLEAN)
        snprintf(formatted.text, sizeof formatted.text, value.via.boolean ? "true" : "false");
    else if (value.type == MSGPACK_OBJECT_POSITIVE_INTEGER)
        snprintf(formatted.text, sizeof formatted.text, "%" PRIu64, value.via.u64);
    else if (value.type == MSGPACK_OBJECT_NEGATIVE_INTEGER)
        snprintf(formatted.text, sizeof formatted.text, "%" PRId64, value.via.i64);
    else if (value.type == MSGPACK_OBJECT_FLOAT32 || value.type == MSGPACK_OBJECT_FLOAT64)
        formatted = format_double(value.via.f64);
    else
        return decode_text(call, object, NOTE_BYTES_MAX, text);
    *text = slice_from_string(formatted.text);
    return call_copy_string(call, text);
}

static bool has_label(const struct label *labels, size_t count, struct slice key)
{
    for (size_t i = 0; i < count; i++)
        if (slice_equals(labels[i].key, key))
            return true;
    return false;
}

bool decode_labels(struct call *call, const msgpack_object *object, struct slice *stored)
{
    struct label labels[LABELS_MAX];
    size_t count = 0;

    if (object->type != MSGPACK_OBJECT_MAP)
        return fail_wrong_type(call, "a map", object);
    if (object->via.map.size > LABELS_MAX)
        return call_fail(call, ERROR_TOO_LARGE,
                         "got %" PRIu32 " labels, but at most %d are allowed; remove some",
                         object->via.map.size, (int)LABELS_MAX);
    for (uint32_t i = 0; i < object->via.map.size; i++) {
        const msgpack_object_kv *member = &object->via.map.ptr[i];
        struct label *label = &labels[count];

        if (!decode_name(call, &member->key, &label->key))
            return false;
        if (memchr(label->key.bytes, '=', label->key.size) || has_label(labels, count, label->key))
            return fail_bad_request(call, "the key \"%.*s\" is repeated or contains '='; rename it",
                                    SLICE_ARGS(label->key));
        if (member->val.type == MSGPACK_OBJECT_NIL)
            continue;
        if (!decode_label_value(call, &member->val, &label->value)) {
            error_prefix(&call->failure.error, "%.*s", SLICE_ARGS(label->key));
            return false;
        }
        count++;
    }
    return labels_serialize(labels, count, call->zone, stored) || call_fail_out_of_memory(call);
}

bool decode_operand(struct call *call, const msgpack_object *object, struct operand *operand)
{
    if (object->type == MSGPACK_OBJECT_MAP && object->via.map.size == 1 &&
        wire_find_member(object, "ref"))
        return decode_name(call, wire_find_member(object, "ref"), &operand->name);
    return array_decode(object, call->zone, &operand->array, &call->failure.error);
}
