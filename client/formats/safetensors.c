/* The safetensors format: the header's length as a little-endian uint64, a JSON header with one
 * entry for each tensor, and the data. Tensors are selected by name and are not copied. */
#include <jansson.h>

#include "client/formats/file_format.h"
#include "client/formats/input.h"
#include "client/formats/names.h"

constexpr uint64_t HEADER_BYTES_MAX = 100'000'000; /* The reference implementation's limit. */

static const char *const dtype_codes[] = {
    [DTYPE_FLOAT64] = "F64",   [DTYPE_FLOAT32] = "F32",   [DTYPE_FLOAT16] = "F16",
    [DTYPE_BFLOAT16] = "BF16", [DTYPE_INT8] = "I8",       [DTYPE_INT16] = "I16",
    [DTYPE_INT32] = "I32",     [DTYPE_INT64] = "I64",     [DTYPE_UINT8] = "U8",
    [DTYPE_UINT16] = "U16",    [DTYPE_UINT32] = "U32",    [DTYPE_UINT64] = "U64",
    [DTYPE_BOOL] = "BOOL",     [DTYPE_COMPLEX64] = "C64",
};

/* There is no magic number. Matches a header length below 2^32, followed by a JSON object. */
static bool detect_safetensors(const struct file *file)
{
    return file->contents.size > sizeof(uint64_t) &&
           memcmp(file->contents.bytes + 4, "\0\0\0\0{", 5) == 0;
}

/* Metadata may contain any character, but Jansson rejects NUL in a key. Replaces it with U+2400,
 * the symbol for NUL. */
static void replace_escaped_nuls(char *json, size_t size)
{
    constexpr size_t escape_size = sizeof "\\u0000" - 1;

    for (size_t i = 0; i + escape_size <= size; i += json[i] == '\\' ? 2 : 1)
        if (memcmp(json + i, "\\u0000", escape_size) == 0)
            memcpy(json + i, "\\u2400", escape_size);
}

static bool parse_shape(const json_t *axes, struct shape *shape)
{
    if (!json_is_array(axes) || json_array_size(axes) > SHAPE_AXES_MAX)
        return false;
    shape->ndim = (int)json_array_size(axes);
    for (int i = 0; i < shape->ndim; i++) {
        const json_t *axis = json_array_get(axes, (size_t)i);
        if (!json_is_integer(axis))
            return false;
        shape->axes[i] = json_integer_value(axis);
    }
    return true;
}

static bool read_tensor(json_t *entry, struct slice data, struct array *array, struct error *error)
{
    const char *dtype_code;
    json_t *axes;
    json_int_t start, end;
    uint64_t element_count;

    if (json_unpack(entry, "{s:s, s:o, s:[II!]}", "dtype", &dtype_code, "shape", &axes,
                    "data_offsets", &start, &end) != 0 ||
        start < 0 || end < start)
        return fail(error, ERROR_BAD_REQUEST, "the header entry is malformed; save the file again");
    if (!parse_shape(axes, &array->shape) || !shape_count_elements(&array->shape, &element_count))
        return fail(error, ERROR_BAD_REQUEST, "the shape is malformed or has more than %d axes",
                    (int)SHAPE_AXES_MAX);
    int dtype = slice_find_index(slice_from_string(dtype_code), dtype_codes, COUNT_OF(dtype_codes));
    if (dtype < 0)
        return fail(error, ERROR_BAD_REQUEST,
                    "dtype %.*s is not supported; save the tensor as float32",
                    SLICE_ARGS(slice_from_string(dtype_code)));
    if ((uint64_t)end > data.size)
        return fail(error, ERROR_BAD_REQUEST, "the file is truncated; copy it again");
    array->dtype = (enum dtype)dtype;
    array->data = data.bytes + start;
    array->size = (size_t)(end - start);
    return element_count * dtype_get_item_size(array->dtype) == array->size ||
           fail(error, ERROR_BAD_REQUEST,
                "the data size of %zu bytes does not match shape %s of %s; save the file again",
                array->size, format_shape(&array->shape).text, dtype_get_name(array->dtype));
}

static void free_header(void *header)
{
    json_decref(header);
}

static uint64_t get_header_size(const struct file *file)
{
    uint64_t header_size;

    memcpy(&header_size, file->contents.bytes, sizeof header_size);
    return header_size;
}

static bool open_tensors(struct input_file *file, const struct slice *, size_t, msgpack_zone *zone,
                         struct error *error)
{
    struct slice contents = file->file.contents;
    uint64_t header_size = get_header_size(&file->file);
    json_error_t cause;
    size_t index = 0;

    if (header_size > contents.size - sizeof header_size || header_size > HEADER_BYTES_MAX)
        return fail(error, ERROR_BAD_REQUEST,
                    "the safetensors header is corrupt or truncated; copy the file again");
    char *text = zone_allocate(zone, header_size, 1);
    if (!text)
        return fail_out_of_memory(error);
    memcpy(text, contents.bytes + sizeof header_size, header_size);
    replace_escaped_nuls(text, header_size);
    json_t *header = json_loadb(text, header_size, JSON_REJECT_DUPLICATES, &cause);
    if (!header)
        return fail(error, ERROR_BAD_REQUEST,
                    "the safetensors header is malformed (%s); save the file again", cause.text);
    if (!msgpack_zone_push_finalizer(zone, free_header, header)) {
        json_decref(header);
        return fail_out_of_memory(error);
    }
    file->state = header;
    json_object_del(header, "__metadata__");
    if (!name_list_init(&file->columns, "array", json_object_size(header), zone, error))
        return false;
    for (void *iterator = json_object_iter(header); iterator;
         iterator = json_object_iter_next(header, iterator))
        file->columns.names[index++] = slice_from_string(json_object_iter_key(iterator));
    return true;
}

static bool read_inputs(const struct input_file *file, struct input *const *inputs,
                        size_t input_count, msgpack_zone *, struct error *error)
{
    size_t data_offset = sizeof(uint64_t) + get_header_size(&file->file);
    struct slice data = {file->file.contents.bytes + data_offset,
                         file->file.contents.size - data_offset};

    for (size_t i = 0; i < input_count; i++) {
        struct slice name = file->columns.names[inputs[i]->columns[0]];
        if (!read_tensor(json_object_get(file->state, name.bytes), data, &inputs[i]->array,
                         error)) {
            error_prefix(error, "array \"%.*s\"", SLICE_ARGS(name));
            return false;
        }
    }
    return true;
}

const struct file_format safetensors_format = {
    .name = "safetensors",
    .detect = detect_safetensors,
    .open = open_tensors,
    .read = read_inputs,
};
