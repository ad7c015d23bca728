#include "schema/wire.h"

#include <stdckdint.h>

struct slice wire_get_slice(const msgpack_object *object)
{
    if (object && object->type == MSGPACK_OBJECT_STR)
        return (struct slice){object->via.str.size ? object->via.str.ptr : "",
                              object->via.str.size};
    if (object && object->type == MSGPACK_OBJECT_BIN)
        return (struct slice){object->via.bin.size ? object->via.bin.ptr : "",
                              object->via.bin.size};
    return (struct slice){};
}

const msgpack_object *wire_find_member(const msgpack_object *map, const char *key)
{
    struct slice key_slice = slice_from_string(key);

    if (!map || map->type != MSGPACK_OBJECT_MAP)
        return nullptr;
    for (uint32_t i = 0; i < map->via.map.size; i++) {
        const msgpack_object_kv *member = &map->via.map.ptr[i];
        if (slice_equals(wire_get_slice(&member->key), key_slice))
            return member->val.type == MSGPACK_OBJECT_NIL ? nullptr : &member->val;
    }
    return nullptr;
}

bool wire_get_integer(const msgpack_object *object, int64_t *value)
{
    if (!object || (object->type != MSGPACK_OBJECT_NEGATIVE_INTEGER &&
                    (object->type != MSGPACK_OBJECT_POSITIVE_INTEGER || object->via.i64 < 0)))
        return false;
    *value = object->via.i64;
    return true;
}

bool wire_get_double(const msgpack_object *object, double *value)
{
    switch (object ? object->type : MSGPACK_OBJECT_NIL) {
    case MSGPACK_OBJECT_FLOAT32:
    case MSGPACK_OBJECT_FLOAT64:
        *value = object->via.f64;
        return true;
    case MSGPACK_OBJECT_POSITIVE_INTEGER:
        *value = (double)object->via.u64;
        return true;
    case MSGPACK_OBJECT_NEGATIVE_INTEGER:
        *value = (double)object->via.i64;
        return true;
    default:
        return false;
    }
}

bool wire_get_shape(const msgpack_object *object, struct shape *shape)
{
    if (!object || object->type != MSGPACK_OBJECT_ARRAY || object->via.array.size > SHAPE_AXES_MAX)
        return false;
    *shape = (struct shape){.ndim = (int)object->via.array.size};
    for (int i = 0; i < shape->ndim; i++)
        if (!wire_get_integer(&object->via.array.ptr[i], &shape->axes[i]) ||
            shape->axes[i] < (i == 0 ? AXIS_ANY : 0))
            return false;
    return true;
}

const char *wire_get_type_name(const msgpack_object *object)
{
    switch (object ? object->type : MSGPACK_OBJECT_NIL) {
    case MSGPACK_OBJECT_NIL:
        return "nil";
    case MSGPACK_OBJECT_BOOLEAN:
        return "a boolean";
    case MSGPACK_OBJECT_POSITIVE_INTEGER:
    case MSGPACK_OBJECT_NEGATIVE_INTEGER:
        return "an integer";
    case MSGPACK_OBJECT_FLOAT32:
    case MSGPACK_OBJECT_FLOAT64:
        return "a float";
    case MSGPACK_OBJECT_STR:
        return "a string";
    case MSGPACK_OBJECT_BIN:
        return "binary data";
    case MSGPACK_OBJECT_ARRAY:
        return "a list";
    case MSGPACK_OBJECT_MAP:
        return "a map";
    default:
        return "an extension value";
    }
}

void *zone_allocate(msgpack_zone *zone, size_t count, size_t size)
{
    size_t total_size;

    if (ckd_mul(&total_size, count, size) || total_size > SIZE_MAX / 4)
        return nullptr;
    /* msgpack-c aligns only sizes, and only to an int on some builds, so align the address here. */
    char *memory = msgpack_zone_malloc(zone, total_size + alignof(max_align_t));
    return memory ? memory + (-(uintptr_t)memory & (alignof(max_align_t) - 1)) : nullptr;
}

struct slice zone_copy_slice(msgpack_zone *zone, struct slice text)
{
    char *copy = text.bytes ? zone_allocate(zone, text.size + 1, 1) : nullptr;

    if (!copy)
        return (struct slice){};
    memcpy(copy, text.bytes, text.size);
    copy[text.size] = '\0';
    return (struct slice){copy, text.size};
}

void pack_slice(msgpack_packer *packer, struct slice text)
{
    if (text.bytes)
        msgpack_pack_str_with_body(packer, text.bytes, text.size);
    else
        msgpack_pack_nil(packer);
}

void pack_string(msgpack_packer *packer, const char *string)
{
    pack_slice(packer, slice_from_string(string));
}

void pack_bytes(msgpack_packer *packer, struct slice bytes)
{
    if (bytes.bytes)
        msgpack_pack_bin_with_body(packer, bytes.bytes, bytes.size);
    else
        msgpack_pack_nil(packer);
}

void pack_bool(msgpack_packer *packer, bool value)
{
    if (value)
        msgpack_pack_true(packer);
    else
        msgpack_pack_false(packer);
}

void pack_shape(msgpack_packer *packer, const struct shape *shape)
{
    msgpack_pack_array(packer, (size_t)shape->ndim);
    for (int i = 0; i < shape->ndim; i++)
        msgpack_pack_int64(packer, shape->axes[i]);
}
