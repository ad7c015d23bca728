#include "client/lib/value.h"

#include <math.h>

struct owned_value {
    struct pairscore_value value;
    msgpack_zone *zone;
    char *bytes;
};

/* The byte after a string is the header of a value that is already parsed, so every string can be
 * NUL-terminated in place. */
static void terminate_strings(const msgpack_object *object)
{
    if (object->type == MSGPACK_OBJECT_STR && object->via.str.size > 0) {
        ((char *)object->via.str.ptr)[object->via.str.size] = '\0';
    } else if (object->type == MSGPACK_OBJECT_ARRAY) {
        for (uint32_t i = 0; i < object->via.array.size; i++)
            terminate_strings(&object->via.array.ptr[i]);
    } else if (object->type == MSGPACK_OBJECT_MAP) {
        for (uint32_t i = 0; i < object->via.map.size; i++) {
            terminate_strings(&object->via.map.ptr[i].key);
            terminate_strings(&object->via.map.ptr[i].val);
        }
    }
}

struct pairscore_value *value_parse(msgpack_sbuffer *message)
{
    size_t size = message->size;
    bool has_terminator = msgpack_sbuffer_write(message, "", 1) == 0; /* For a final string. */
    struct owned_value *result = has_terminator ? malloc(sizeof *result) : nullptr;
    msgpack_unpacked unpacked;

    if (!result)
        return nullptr;
    result->bytes = msgpack_sbuffer_release(message);
    msgpack_unpacked_init(&unpacked);
    bool is_parsed = msgpack_unpack_next(&unpacked, result->bytes, size, nullptr) > 0;
    result->value.object = unpacked.data;
    result->zone = msgpack_unpacked_release_zone(&unpacked);
    if (!is_parsed) {
        pairscore_free(&result->value);
        return nullptr;
    }
    terminate_strings(&result->value.object);
    return &result->value;
}

void pairscore_free(struct pairscore_value *result)
{
    struct owned_value *owner = (struct owned_value *)result;

    if (!owner)
        return;
    msgpack_zone_free(owner->zone);
    free(owner->bytes);
    free(owner);
}

static bool has_type(const struct pairscore_value *value, msgpack_object_type type)
{
    return value && value->object.type == type;
}

static const struct pairscore_value *wrap_object(const msgpack_object *object)
{
    return object && object->type != MSGPACK_OBJECT_NIL ? (const struct pairscore_value *)object
                                                        : nullptr;
}

const struct pairscore_value *pairscore_get(const struct pairscore_value *map, const char *key)
{
    return wrap_object(wire_find_member(value_get_object(map), key));
}

size_t pairscore_count(const struct pairscore_value *list_or_map)
{
    if (has_type(list_or_map, MSGPACK_OBJECT_MAP))
        return list_or_map->object.via.map.size;
    return has_type(list_or_map, MSGPACK_OBJECT_ARRAY) ? list_or_map->object.via.array.size : 0;
}

const struct pairscore_value *pairscore_at(const struct pairscore_value *list_or_map, size_t index)
{
    if (index >= pairscore_count(list_or_map))
        return nullptr;
    if (has_type(list_or_map, MSGPACK_OBJECT_MAP))
        return wrap_object(&list_or_map->object.via.map.ptr[index].val);
    return wrap_object(&list_or_map->object.via.array.ptr[index]);
}

const char *pairscore_key(const struct pairscore_value *map, size_t index)
{
    if (!has_type(map, MSGPACK_OBJECT_MAP) || index >= pairscore_count(map))
        return nullptr;
    return pairscore_text(wrap_object(&map->object.via.map.ptr[index].key));
}

const char *pairscore_text(const struct pairscore_value *value)
{
    return has_type(value, MSGPACK_OBJECT_STR) ? wire_get_slice(&value->object).bytes : nullptr;
}

const void *pairscore_bytes(const struct pairscore_value *value, size_t *size)
{
    struct slice bytes = wire_get_slice(value_get_object(value));

    *size = bytes.size;
    return bytes.bytes;
}

int64_t pairscore_integer(const struct pairscore_value *value)
{
    int64_t integer;

    return wire_get_integer(value_get_object(value), &integer) ? integer : 0;
}

double pairscore_real(const struct pairscore_value *value)
{
    double real;

    return wire_get_double(value_get_object(value), &real) ? real : NAN;
}

bool pairscore_bool(const struct pairscore_value *value)
{
    return has_type(value, MSGPACK_OBJECT_BOOLEAN) && value->object.via.boolean;
}
