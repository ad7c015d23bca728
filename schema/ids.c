#include "schema/ids.h"

#include <iconv.h>
#include <inttypes.h>
#include <stdio.h>

#include "schema/array.h"

static bool decode_list(const msgpack_object_array *list, msgpack_zone *zone, struct ids *ids,
                        struct error *error)
{
    bool are_strings = list->size > 0 && wire_get_slice(list->ptr).bytes;
    void *items =
        zone_allocate(zone, list->size, are_strings ? sizeof(struct slice) : sizeof(int64_t));
    struct slice *strings = are_strings ? items : nullptr;
    int64_t *numbers = are_strings ? nullptr : items;

    if (!items)
        return fail_out_of_memory(error);
    for (uint32_t i = 0; i < list->size; i++) {
        if (are_strings)
            strings[i] = wire_get_slice(&list->ptr[i]);
        if (are_strings ? !strings[i].bytes : !wire_get_integer(&list->ptr[i], &numbers[i]))
            return fail(error, ERROR_BAD_REQUEST,
                        "id %u is %s; ids must be all strings or all signed 64-bit integers", i,
                        wire_get_type_name(&list->ptr[i]));
    }
    *ids = (struct ids){list->size, numbers, strings};
    return true;
}

static bool decode_integers(const struct array *array, msgpack_zone *zone, struct ids *ids,
                            struct error *error)
{
    size_t item_size = dtype_get_item_size(array->dtype);
    int64_t *numbers = zone_allocate(zone, ids->count, sizeof *numbers);

    if (!numbers)
        return fail_out_of_memory(error);
    ids->numbers = numbers;
    if (array->dtype == DTYPE_INT64) {
        memcpy(numbers, array->data, array->size);
        return true;
    }
    for (size_t i = 0; i < ids->count; i++) {
        const char *item = array->data + i * item_size;
        bool has_high_bit = item[item_size - 1] & 0x80;
        if (has_high_bit && array->dtype == DTYPE_UINT64)
            return fail(error, ERROR_BAD_REQUEST,
                        "id %zu exceeds 2^63 - 1; send the ids as strings", i);
        numbers[i] = has_high_bit && array->dtype < DTYPE_INT64 ? -1 : 0;
        memcpy(&numbers[i], item, item_size);
    }
    return true;
}

/* NumPy pads each string with NULs to the item size. */
static bool split_padded_strings(struct slice padded, msgpack_zone *zone, struct ids *ids,
                                 struct error *error)
{
    struct slice *strings = zone_allocate(zone, ids->count, sizeof *strings);
    size_t item_size = ids->count ? padded.size / ids->count : 0;

    if (!strings)
        return fail_out_of_memory(error);
    for (size_t i = 0; i < ids->count; i++) {
        strings[i] = (struct slice){padded.bytes + i * item_size, item_size};
        while (strings[i].size > 0 && strings[i].bytes[strings[i].size - 1] == '\0')
            strings[i].size--;
    }
    ids->strings = strings;
    return true;
}

/* Converts each string to NUL-padded UTF-8 of the same item size; UTF-8 is never longer than
 * UTF-32. */
static bool convert_utf32_to_utf8(struct slice *padded, size_t count, bool is_big_endian,
                                  msgpack_zone *zone, struct error *error)
{
    char *converted = zone_allocate(zone, padded->size, 1);
    iconv_t converter = iconv_open("UTF-8", is_big_endian ? "UTF-32BE" : "UTF-32LE");
    size_t item_size = count ? padded->size / count : 0;
    bool is_valid = true;

    if ((intptr_t)converter == -1)
        return fail_out_of_memory(error);
    for (size_t i = 0; converted && is_valid && i < count; i++) {
        char *input = (char *)padded->bytes + i * item_size, *output = converted + i * item_size;
        size_t input_remaining = item_size, output_remaining = item_size;
        is_valid =
            iconv(converter, &input, &input_remaining, &output, &output_remaining) != (size_t)-1;
        memset(output, 0, output_remaining);
    }
    iconv_close(converter);
    if (!converted)
        return fail_out_of_memory(error);
    padded->bytes = converted;
    return is_valid || fail(error, ERROR_BAD_REQUEST, "the ids are not valid UTF-32");
}

static bool decode_typed_map(const msgpack_object *map, msgpack_zone *zone, struct ids *ids,
                             struct error *error)
{
    struct array array;
    bool is_big_endian = false;

    if (!array_decode(map, zone, &array, error))
        return false;
    bool are_strings = array.dtype == DTYPE_STR || array.dtype == DTYPE_BYTES;
    if (array.shape.ndim != 1 || !(are_strings || dtype_is_integer(array.dtype)))
        return fail(error, ERROR_BAD_REQUEST,
                    "the ids are %s of shape %s; expected integers or strings of shape (n,)",
                    dtype_get_name(array.dtype), format_shape(&array.shape).text);
    ids->count = (size_t)array.shape.axes[0];
    if (!are_strings)
        return decode_integers(&array, zone, ids, error);

    struct slice padded = {array.data, array.size};
    if (ids->count > MESSAGE_ELEMENTS_MAX)
        return fail(error, ERROR_TOO_LARGE,
                    "%s string ids exceed the limit of %s; send them in parts",
                    format_count(ids->count).text, format_count(MESSAGE_ELEMENTS_MAX).text);
    if (ids->count > padded.size || (ids->count && padded.size % ids->count))
        return fail(
            error, ERROR_BAD_REQUEST,
            "the ids' data has %zu bytes, which is not a positive multiple of their count, %zu",
            padded.size, ids->count);
    dtype_parse(wire_get_slice(wire_find_member(map, "type")), &is_big_endian);
    if (array.dtype == DTYPE_STR &&
        !convert_utf32_to_utf8(&padded, ids->count, is_big_endian, zone, error))
        return false;
    return split_padded_strings(padded, zone, ids, error);
}

bool ids_decode(const msgpack_object *object, msgpack_zone *zone, struct ids *ids,
                struct error *error)
{
    *ids = (struct ids){};
    if (object->type == MSGPACK_OBJECT_ARRAY)
        return decode_list(&object->via.array, zone, ids, error);
    if (object->type == MSGPACK_OBJECT_MAP)
        return decode_typed_map(object, zone, ids, error);
    return fail(error, ERROR_BAD_REQUEST, "expected a list of ids, got %s",
                wire_get_type_name(object));
}

void ids_encode(msgpack_packer *packer, const struct ids *ids)
{
    msgpack_pack_array(packer, ids->count);
    for (size_t i = 0; i < ids->count; i++) {
        if (ids->strings)
            pack_slice(packer, ids->strings[i]);
        else
            msgpack_pack_int64(packer, ids->numbers[i]);
    }
}

struct decimal_buffer {
    char digits[sizeof "-9223372036854775808"];
};

static struct slice format_integer_id(int64_t id, struct decimal_buffer *buffer)
{
    snprintf(buffer->digits, sizeof buffer->digits, "%" PRId64, id);
    return slice_from_string(buffer->digits);
}

bool ids_unify_types(struct ids *a, struct ids *b, msgpack_zone *zone, struct error *error)
{
    struct ids *ids = a->strings ? b : a;
    struct decimal_buffer buffer;

    if (!ids->numbers || (!a->strings && !b->strings))
        return true;
    struct slice *strings = zone_allocate(zone, ids->count, sizeof *strings);
    if (!strings)
        return fail_out_of_memory(error);
    for (size_t i = 0; i < ids->count; i++)
        if (!(strings[i] = zone_copy_slice(zone, format_integer_id(ids->numbers[i], &buffer)))
                 .bytes)
            return fail_out_of_memory(error);
    *ids = (struct ids){.count = ids->count, .strings = strings};
    return true;
}

size_t ids_find_difference(const struct ids *a, const struct ids *b)
{
    size_t i = 0;

    while (
        i < a->count && i < b->count &&
        (a->numbers ? a->numbers[i] == b->numbers[i] : slice_equals(a->strings[i], b->strings[i])))
        i++;
    return i;
}

bool ids_are_row_counter(const struct ids *ids)
{
    struct decimal_buffer buffer;

    for (size_t i = 0; i < ids->count; i++)
        if (ids->numbers ? ids->numbers[i] != (int64_t)i
                         : !slice_equals(ids->strings[i], format_integer_id((int64_t)i, &buffer)))
            return false;
    return ids_are_present(ids);
}
