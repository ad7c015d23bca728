#include "schema/array.h"

#include <inttypes.h>

void array_swap_bytes(enum dtype dtype, char *destination, const char *source, size_t size)
{
    bool is_complex = dtype == DTYPE_COMPLEX64 || dtype == DTYPE_COMPLEX128;
    size_t scalar_size = dtype_get_item_size(dtype) / (is_complex ? 2 : 1);
    char scalar[16];

    for (size_t offset = 0; scalar_size > 0 && offset < size; offset += scalar_size) {
        memcpy(scalar, source + offset, scalar_size);
        for (size_t i = 0; i < scalar_size; i++)
            destination[offset + i] = scalar[scalar_size - 1 - i];
    }
}

static bool check_map_keys(const msgpack_object_map *map, struct error *error)
{
    static const char *const keys[] = {"type", "shape", "data", "nd", "kind"};
    unsigned seen_keys = 0;

    for (uint32_t i = 0; i < map->size; i++) {
        int index = slice_find_index(wire_get_slice(&map->ptr[i].key), keys, COUNT_OF(keys));
        if (index < 0 || seen_keys & 1U << index)
            return fail(
                error, ERROR_BAD_REQUEST,
                "an array map has an unknown or duplicate key; expected type, shape and data");
        seen_keys |= 1U << index;
    }
    return true;
}

static bool decode_dtype(const msgpack_object *map, enum dtype *dtype, bool *is_big_endian,
                         struct error *error)
{
    const msgpack_object *type = wire_find_member(map, "type");

    *is_big_endian = false;
    if (type && type->type == MSGPACK_OBJECT_ARRAY) /* A structured or object dtype. */
        *dtype = slice_equals_string(wire_get_slice(wire_find_member(map, "kind")), "O")
                     ? DTYPE_OBJECT
                     : DTYPE_VOID;
    else
        *dtype = dtype_parse(wire_get_slice(type), is_big_endian);
    if (*dtype == DTYPE_NONE)
        return fail(
            error, ERROR_BAD_REQUEST,
            "an array's type is missing or unknown; expected a NumPy type string such as \"<f8\"");
    return true;
}

static bool decode_typed_map(const msgpack_object *map, msgpack_zone *zone, struct array *array,
                             struct error *error)
{
    const msgpack_object *nd = wire_find_member(map, "nd");
    bool is_scalar = nd && nd->type == MSGPACK_OBJECT_BOOLEAN && !nd->via.boolean;
    struct slice data = wire_get_slice(wire_find_member(map, "data"));
    bool is_big_endian;
    uint64_t count;

    if (!check_map_keys(&map->via.map, error) ||
        !decode_dtype(map, &array->dtype, &is_big_endian, error))
        return false;
    if ((!is_scalar && !wire_get_shape(wire_find_member(map, "shape"), &array->shape)) ||
        !shape_count_elements(&array->shape, &count))
        return fail(error, ERROR_BAD_REQUEST,
                    "an array's shape must be a list of at most %d non-negative integers",
                    SHAPE_AXES_MAX);
    if (!data.bytes)
        return fail(
            error, ERROR_BAD_REQUEST,
            "an array's data must be bin; for a masked array, remove the masked rows first");
    size_t item_size = dtype_get_item_size(array->dtype);
    if (item_size && count * item_size != data.size)
        return fail(error, ERROR_BAD_REQUEST,
                    "shape %s of %s requires %" PRIu64 " bytes, but data has %zu bytes",
                    format_shape(&array->shape).text, dtype_get_name(array->dtype),
                    count * item_size, data.size);
    array->data = data.bytes;
    array->size = data.size;
    if (is_big_endian && item_size > 1) {
        char *swapped = zone_allocate(zone, data.size, 1);
        if (!swapped)
            return fail_out_of_memory(error);
        array_swap_bytes(array->dtype, swapped, data.bytes, data.size);
        array->data = swapped;
    }
    return true;
}

bool array_unwrap_scalar(const msgpack_object *map, msgpack_zone *zone, msgpack_object *number)
{
    struct array scalar = {};
    struct error ignored_error;
    uint64_t bits = 0;
    float float32;

    if (!decode_typed_map(map, zone, &scalar, &ignored_error) || scalar.shape.ndim != 0)
        return false;
    if (scalar.dtype == DTYPE_FLOAT32) {
        memcpy(&float32, scalar.data, sizeof float32);
        *number = (msgpack_object){MSGPACK_OBJECT_FLOAT64, {.f64 = float32}};
        return true;
    }
    if (scalar.dtype != DTYPE_FLOAT64 && !dtype_is_integer(scalar.dtype))
        return false;
    bool is_negative = scalar.dtype >= DTYPE_INT8 && scalar.dtype <= DTYPE_INT64 &&
                       scalar.data[scalar.size - 1] & 0x80;
    if (is_negative)
        bits = UINT64_MAX;
    memcpy(&bits, scalar.data, scalar.size);
    number->via.u64 = bits;
    number->type = scalar.dtype == DTYPE_FLOAT64 ? MSGPACK_OBJECT_FLOAT64
                   : is_negative                 ? MSGPACK_OBJECT_NEGATIVE_INTEGER
                                                 : MSGPACK_OBJECT_POSITIVE_INTEGER;
    return true;
}

static bool is_exactly_representable(const msgpack_object *number, double value)
{
    if (number->type == MSGPACK_OBJECT_POSITIVE_INTEGER)
        return value < 0x1p64 && (uint64_t)value == number->via.u64;
    return number->type != MSGPACK_OBJECT_NEGATIVE_INTEGER || (int64_t)value == number->via.i64;
}

struct flattener {
    const struct shape *shape;
    msgpack_zone *zone;
    double *values; /* nullptr on the first pass, which only validates the nesting. */
    size_t count;
};

static bool flatten_number(struct flattener *flattener, msgpack_object item, struct error *error)
{
    double value;

    if (item.type == MSGPACK_OBJECT_MAP)
        array_unwrap_scalar(&item, flattener->zone, &item);
    if (!wire_get_double(&item, &value))
        return fail(error, ERROR_BAD_DTYPE, "item %zu is %s; expected a number", flattener->count,
                    wire_get_type_name(&item));
    if (!is_exactly_representable(&item, value))
        return fail(error, ERROR_BAD_DTYPE,
                    "item %zu is an integer that float64 cannot hold exactly; convert it to "
                    "float64 if rounding is acceptable",
                    flattener->count);
    flattener->values[flattener->count++] = value;
    return true;
}

static bool flatten_axis(struct flattener *flattener, const msgpack_object *object, int axis,
                         struct error *error)
{
    bool is_list = object->type == MSGPACK_OBJECT_ARRAY;

    if (axis == flattener->shape->ndim && !is_list)
        return !flattener->values || flatten_number(flattener, *object, error);
    if (axis == flattener->shape->ndim || !is_list ||
        object->via.array.size != flattener->shape->axes[axis])
        return fail(error, ERROR_BAD_SHAPE,
                    "the lists are ragged: the first row implies shape %s; every row must have the "
                    "same length",
                    format_shape(flattener->shape).text);
    for (uint32_t i = 0; i < object->via.array.size; i++)
        if (!flatten_axis(flattener, &object->via.array.ptr[i], axis + 1, error))
            return false;
    return true;
}

static bool decode_nested_lists(const msgpack_object *object, msgpack_zone *zone,
                                struct array *array, struct error *error)
{
    struct shape *shape = &array->shape;
    struct flattener flattener = {.shape = shape, .zone = zone};
    uint64_t count;

    for (const msgpack_object *row = object; row->type == MSGPACK_OBJECT_ARRAY;
         row = row->via.array.ptr) {
        if (shape->ndim == SHAPE_AXES_MAX)
            return fail(error, ERROR_TOO_LARGE, "an array may have at most %d axes",
                        SHAPE_AXES_MAX);
        shape->axes[shape->ndim++] = row->via.array.size;
        if (row->via.array.size == 0)
            break;
    }
    if (!flatten_axis(&flattener, object, 0, error))
        return false;
    if (!shape_count_elements(shape, &count) ||
        !(flattener.values = zone_allocate(zone, count, sizeof(double))))
        return fail_out_of_memory(error);
    array->dtype = DTYPE_FLOAT64;
    array->data = (const char *)flattener.values;
    array->size = count * sizeof(double);
    return flatten_axis(&flattener, object, 0, error);
}

bool array_decode(const msgpack_object *object, msgpack_zone *zone, struct array *array,
                  struct error *error)
{
    double number;

    *array = (struct array){};
    if (object->type == MSGPACK_OBJECT_MAP)
        return decode_typed_map(object, zone, array, error);
    if (object->type == MSGPACK_OBJECT_ARRAY || wire_get_double(object, &number))
        return decode_nested_lists(object, zone, array, error);
    return fail(error, ERROR_BAD_REQUEST,
                "expected an array ({type, shape, data}, a list of numbers or {ref}), got %s",
                wire_get_type_name(object));
}

void array_encode(msgpack_packer *packer, const struct array *array)
{
    /* msgpack-numpy recognises only bin keys. */
    msgpack_pack_map(packer, 5);
    pack_bytes(packer, slice_from_string("nd"));
    pack_bool(packer, true);
    pack_bytes(packer, slice_from_string("type"));
    pack_string(packer, dtype_get_type_string(array->dtype));
    pack_bytes(packer, slice_from_string("kind"));
    pack_bytes(packer, slice_from_string(""));
    pack_bytes(packer, slice_from_string("shape"));
    pack_shape(packer, &array->shape);
    pack_bytes(packer, slice_from_string("data"));
    pack_bytes(packer, (struct slice){array->size ? array->data : "", array->size});
}
