#include "daemon/rpc/decode.h"

#include <inttypes.h>

#include "daemon/base/utf8.h"
#include "daemon/rpc/decode_scalar.h"

static bool decode_value(struct call *call, const struct field *field, const msgpack_object *object,
                         void *value);

static bool decode_list(struct call *call, const struct field *field, const msgpack_object *object,
                        struct list *list)
{
    msgpack_object_array items = get_list_items(object);

    if (object->type != MSGPACK_OBJECT_ARRAY && !wire_get_slice(object).bytes)
        return fail_wrong_type(call, "a list", object);
    if (items.size > field->count_max)
        return call_fail(call, ERROR_TOO_LARGE,
                         "the list has %" PRIu32
                         " items, but the limit is %zu; split it into several calls",
                         items.size, field->count_max);
    *list = (struct list){call_allocate(call, items.size, field->item->size), items.size};
    for (uint32_t i = 0; list->items && i < items.size; i++)
        if (!decode_value(call, field->item, &items.ptr[i],
                          (char *)list->items + i * field->item->size)) {
            call->failure.index = KNOWN_INTEGER(i);
            return false;
        }
    return list->items;
}

static bool fail_unknown_key(struct call *call, const struct record *record, struct slice key)
{
    struct error *error = &call->failure.error;

    if (key.size > NAME_BYTES_MAX || !slice_is_valid_utf8(key))
        return fail_bad_request(
            call, "a map key is not UTF-8 text or is too long; keys must be parameter names");
    call->failure.field = key;
    error_set(error, ERROR_BAD_REQUEST, "unknown key \"%.*s\"; %s", SLICE_ARGS(key),
              record->count ? "the valid keys are" : "this method takes no parameters");
    for (size_t i = 0; i < record->count; i++)
        error_append(error, "%s %s", i ? "," : "", record->fields[i].name);
    return false;
}

static bool decode_member(struct call *call, const struct field *field,
                          const msgpack_object *object, void *values)
{
    if (object->type == MSGPACK_OBJECT_NIL ||
        decode_value(call, field, object, field_get_address(field, values)))
        return true;
    if (!call->failure.field.bytes) { /* Only the innermost field is reported. */
        call->failure.field = slice_from_string(field->name);
        error_prefix(&call->failure.error, "%s", field->name);
    }
    return false;
}

/* Sets bit i of *given if the map has field i, even as nil. */
static bool decode_members(struct call *call, const struct record *record,
                           const msgpack_object *map, void *values, uint64_t *given)
{
    if (map->type != MSGPACK_OBJECT_MAP)
        return fail_wrong_type(call, "a map", map);
    for (uint32_t member_index = 0; member_index < map->via.map.size; member_index++) {
        const msgpack_object_kv *member = &map->via.map.ptr[member_index];
        struct slice key = wire_get_slice(&member->key);
        size_t i = 0;
        while (i < record->count && !slice_equals_string(key, record->fields[i].name))
            i++;
        if (i == record->count && record->ignores_unknown_keys)
            continue;
        if (i == record->count)
            return fail_unknown_key(call, record, key);
        if (*given >> i & 1)
            return call_reject(call, record->fields[i].name, "%s occurs twice; remove one",
                               record->fields[i].name);
        *given |= UINT64_C(1) << i;
        if (!decode_member(call, &record->fields[i], &member->val, values))
            return false;
    }
    return true;
}

bool decode_record(struct call *call, const struct record *record, const msgpack_object *map,
                   void *values)
{
    uint64_t given = 0;

    if (!decode_members(call, record, map, values, &given))
        return false;
    for (size_t i = 0; i < record->count; i++) {
        const struct field *field = &record->fields[i];
        if (field->is_required && !wire_find_member(map, field->name))
            return call_reject(call, field->name, "%s is required but missing", field->name);
    }
    return true;
}

static bool decode_patch(struct call *call, const struct field *field, const msgpack_object *map,
                         struct patch *patch)
{
    *patch = (struct patch){field->item->record, 0, call_allocate(call, 1, field->item->size)};
    return patch->values &&
           decode_members(call, patch->record, map, patch->values, &patch->field_mask);
}

static bool decode_value(struct call *call, const struct field *field, const msgpack_object *object,
                         void *value)
{
    struct optional_integer *integer = value;

    switch (field->type) {
    case FIELD_NAME:
        return decode_name(call, object, value);
    case FIELD_NOTE:
        return decode_text(call, object, NOTE_BYTES_MAX, value);
    case FIELD_BYTES:
        *(struct slice *)value = wire_get_slice(object);
        return wire_get_slice(object).bytes || fail_wrong_type(call, "bytes", object);
    case FIELD_LABELS:
        return decode_labels(call, object, value);
    case FIELD_BOOL:
        *(bool *)value =
            object->type == MSGPACK_OBJECT_BOOLEAN && object->via.boolean != field->is_negated;
        return object->type == MSGPACK_OBJECT_BOOLEAN ||
               fail_wrong_type(call, "true or false", object);
    case FIELD_COUNT:
        return decode_count(call, object, value);
    case FIELD_INTEGER:
        integer->is_known = decode_count(call, object, &integer->value);
        return integer->is_known;
    case FIELD_TIME:
    case FIELD_TIME_END:
        return decode_time(call, object, field->type == FIELD_TIME_END, value);
    case FIELD_REAL:
        return decode_double(call, object, value);
    case FIELD_SHAPE:
        return decode_shape(call, object, value);
    case FIELD_DTYPE:
        return decode_dtype(call, object, value);
    case FIELD_DIGEST:
        return decode_digest(call, object, value);
    case FIELD_ADAPTERS:
        return decode_adapters(call, object, value);
    case FIELD_ENUM:
        return decode_enum(call, field->enum_names, object, value);
    case FIELD_OPERAND:
        return decode_operand(call, object, value);
    case FIELD_IDS:
        return ids_decode(object, call->zone, value, &call->failure.error);
    case FIELD_CONTRACTS:
        return decode_metric_selection(call, object, value);
    case FIELD_RECORD:
        return decode_record(call, field->record, object, value);
    case FIELD_LIST:
        return decode_list(call, field, object, value);
    case FIELD_PATCH:
        return decode_patch(call, field, object, value);
    default:
        abort(); /* No request has the other types. */
    }
}
