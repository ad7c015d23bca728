#include "client/formats/npy.h"

#include <errno.h>
#include <stdckdint.h>
#include <sys/param.h>

#include "client/formats/file_format.h"
#include "client/formats/input.h"
#include "client/formats/spool.h"

/* A file is the magic string, a major and a minor version byte, the header's length (2 bytes in
 * version 1, otherwise 4), the header (a Python dict literal) and the data. */
static constexpr char MAGIC[] = "\x93NUMPY";
constexpr size_t MAGIC_BYTES = sizeof MAGIC - 1;
constexpr size_t HEADER_LENGTH_OFFSET = MAGIC_BYTES + 2;
constexpr int DATA_ALIGNMENT_BYTES = 64;

struct data_layout {
    bool is_big_endian, is_fortran_order;
    size_t item_size;
    uint64_t time_unit_ns; /* Of a datetime64, or 0 for another dtype or an unknown unit. */
};

static bool locate_header_and_data(struct slice contents, struct slice *header, struct array *array,
                                   struct error *error)
{
    uint32_t header_size = 0;

    if (contents.size < HEADER_LENGTH_OFFSET + sizeof header_size ||
        memcmp(contents.bytes, MAGIC, MAGIC_BYTES) != 0)
        return fail(error, ERROR_BAD_REQUEST,
                    "the file is truncated or not in .npy format; save it again");
    int version = (unsigned char)contents.bytes[MAGIC_BYTES];
    if (version < 1 || version > 3)
        return fail(error, ERROR_BAD_REQUEST,
                    ".npy version %d is not supported; use version 1, 2 or 3", version);
    size_t length_size = version == 1 ? 2 : 4;
    size_t header_offset = HEADER_LENGTH_OFFSET + length_size;
    memcpy(&header_size, contents.bytes + HEADER_LENGTH_OFFSET, length_size);
    if (header_size > contents.size - header_offset)
        return fail(error, ERROR_BAD_REQUEST, "the .npy header is truncated; copy the file again");
    *header = (struct slice){contents.bytes + header_offset, header_size};
    array->data = header->bytes + header_size;
    array->size = contents.size - header_offset - header_size;
    return true;
}

/* Returns the text after `key`, its colon and any opening quote, or "" if `key` is missing. */
static const char *find_header_value(const char *header, const char *key)
{
    const char *match = strstr(header, key);

    if (!match)
        return "";
    match += strlen(key);
    return match + strspn(match, "'\": ");
}

static uint64_t parse_time_unit(struct slice type_string)
{
    static const struct {
        const char *type_string;
        uint64_t nanoseconds;
    } units[] = {
        {"<M8[D]", 86'400'000'000'000}, {"<M8[h]", 3'600'000'000'000}, {"<M8[m]", 60'000'000'000},
        {"<M8[s]", 1'000'000'000},      {"<M8[ms]", 1'000'000},        {"<M8[us]", 1'000},
    };

    for (size_t i = 0; i < COUNT_OF(units); i++)
        if (slice_equals_string(type_string, units[i].type_string))
            return units[i].nanoseconds;
    return 0;
}

static bool parse_header(const char *header, struct array *array, struct data_layout *layout,
                         struct error *error)
{
    const char *descr = find_header_value(header, "descr");
    const char *order = find_header_value(header, "fortran_order");
    const char *shape = find_header_value(header, "shape");
    struct slice type_string = {descr, strcspn(descr, "'\"")};
    size_t shape_size = strcspn(shape, ")");

    if (*descr == '[')
        return fail(error, ERROR_BAD_REQUEST,
                    "the dtype is structured (void); save one field, as in numpy.save(f, a['y'])");
    layout->is_fortran_order = strncmp(order, "True", 4) == 0;
    if (!*descr || (!layout->is_fortran_order && strncmp(order, "False", 5) != 0) ||
        !shape[shape_size])
        return fail(error, ERROR_BAD_REQUEST, "the .npy header is malformed; save the file again");
    if (!shape_parse((struct slice){shape, shape_size + 1}, &array->shape))
        return fail(error, ERROR_BAD_REQUEST, "the shape is malformed or has more than %d axes",
                    (int)SHAPE_AXES_MAX);
    array->dtype = dtype_parse(type_string, &layout->is_big_endian);
    if (array->dtype == DTYPE_NONE)
        return fail(error, ERROR_BAD_REQUEST,
                    "dtype %.*s is not supported; save the array as float64",
                    SLICE_ARGS(type_string));
    if (array->dtype == DTYPE_OBJECT)
        return fail(error, ERROR_BAD_REQUEST,
                    "the dtype is object, so the data is a pickle, which is never loaded because "
                    "it can execute code; save a.astype(float), or a.astype(str) for ids");
    layout->time_unit_ns = parse_time_unit(type_string);
    layout->item_size = dtype_get_item_size(array->dtype);
    if (!layout->item_size) /* "|S5" has 5 bytes, and "<U5" has 5 UTF-32 code units. */
        layout->item_size = strtoul(descr + strcspn(descr, "0123456789'\""), nullptr, 10) *
                            (array->dtype == DTYPE_STR ? sizeof(uint32_t) : 1);
    return true;
}

static bool check_data_size(const struct array *array, size_t item_size, struct error *error)
{
    size_t expected_size;
    uint64_t element_count;

    if (!shape_count_elements(&array->shape, &element_count) ||
        ckd_mul(&expected_size, element_count, item_size))
        return fail(error, ERROR_BAD_REQUEST, "shape %s is invalid; save the file again",
                    format_shape(&array->shape).text);
    if (array->size == expected_size)
        return true;
    return fail(error, ERROR_BAD_REQUEST, "expected %zu bytes for shape %s of %s, got %zu; %s",
                expected_size, format_shape(&array->shape).text, dtype_get_name(array->dtype),
                array->size,
                array->size < expected_size
                    ? "the file is truncated, so copy it again"
                    : "if several arrays were saved to the file, concatenate them first");
}

/* Advances `index` to the next element in C order, and returns its position in Fortran order. */
static size_t advance_index(const struct shape *shape, int64_t *index)
{
    size_t position = 0;
    bool has_carry = true;

    for (int axis = shape->ndim - 1; axis >= 0; axis--) {
        if (has_carry) {
            has_carry = ++index[axis] == shape->axes[axis];
            if (has_carry)
                index[axis] = 0;
        }
        position = position * (size_t)shape->axes[axis] + (size_t)index[axis];
    }
    return position;
}

/* Converts the data to little-endian C order, unless it already has that layout. */
static bool normalize_layout(struct array *array, struct data_layout layout, msgpack_zone *zone,
                             struct error *error)
{
    /* A string is byte-swapped as UTF-32 code units. */
    enum dtype unit_dtype = array->dtype == DTYPE_STR ? DTYPE_UINT32 : array->dtype;
    size_t unit_size = dtype_get_item_size(unit_dtype), position = 0;
    bool needs_transpose =
        layout.is_fortran_order && array->shape.ndim > 1 && unit_dtype == array->dtype;
    int64_t index[SHAPE_AXES_MAX] = {};
    struct spool spool = {};
    char block[SPOOL_BLOCK_BYTES];
    struct slice converted;

    if (!unit_size || array->size % unit_size || !(needs_transpose || layout.is_big_endian))
        return true;
    for (size_t offset = 0; offset < array->size && !spool.error_number; offset += sizeof block) {
        size_t size = MIN(array->size - offset, sizeof block);
        for (size_t i = 0; needs_transpose && i < size; i += unit_size) {
            memcpy(block + i, array->data + position * unit_size, unit_size);
            position = advance_index(&array->shape, index);
        }
        if (layout.is_big_endian)
            array_swap_bytes(unit_dtype, block, needs_transpose ? block : array->data + offset,
                             size);
        spool_write(&spool, block, size);
    }
    if (!spool_finish(&spool, zone, &converted, error))
        return false;
    array->data = converted.bytes;
    return true;
}

/* struct array has no time unit, so times are comparable only in a common one. */
static bool convert_to_nanoseconds(struct array *array, uint64_t unit_ns, msgpack_zone *zone,
                                   struct error *error)
{
    struct spool spool = {};
    struct slice converted;
    uint64_t time;

    for (size_t offset = 0; offset < array->size; offset += sizeof time) {
        memcpy(&time, array->data + offset, sizeof time);
        time *= unit_ns;
        spool_write(&spool, &time, sizeof time);
    }
    if (!spool_finish(&spool, zone, &converted, error))
        return false;
    array->data = converted.bytes;
    return true;
}

static bool read_header(struct slice prefix, size_t file_size, msgpack_zone *zone,
                        struct array *array, struct data_layout *layout, struct error *error)
{
    struct slice header;

    if (!locate_header_and_data(prefix, &header, array, error))
        return false;
    array->size += file_size - prefix.size;
    const char *header_copy = zone_copy_slice(zone, slice_truncate_utf8(header, UINT16_MAX)).bytes;
    if (!header_copy)
        return fail_out_of_memory(error);
    return parse_header(header_copy, array, layout, error) &&
           check_data_size(array, layout->item_size, error);
}

bool npy_check_header(struct slice prefix, size_t file_size, msgpack_zone *zone,
                      struct error *error)
{
    return read_header(prefix, file_size, zone, &(struct array){}, &(struct data_layout){}, error);
}

bool npy_parse(struct slice contents, msgpack_zone *zone, struct array *array, struct error *error)
{
    struct data_layout layout = {};

    return read_header(contents, contents.size, zone, array, &layout, error) &&
           normalize_layout(array, layout, zone, error) &&
           (!layout.time_unit_ns ||
            convert_to_nanoseconds(array, layout.time_unit_ns, zone, error));
}

bool npy_write(FILE *file, const struct array *array, struct error *error)
{
    constexpr int header_offset = HEADER_LENGTH_OFFSET + 2;
    bool is_bfloat16 = array->dtype == DTYPE_BFLOAT16;
    char header[sizeof(struct short_string) + 64];

    if (!dtype_get_item_size(array->dtype))
        return fail(error, ERROR_BAD_REQUEST, "an array of %s cannot be written as .npy",
                    dtype_get_name(array->dtype));
    int size =
        snprintf(header, sizeof header, "{'descr': '%s', 'fortran_order': False, 'shape': %s, }",
                 dtype_get_type_string(is_bfloat16 ? DTYPE_FLOAT32 : array->dtype),
                 format_shape(&array->shape).text);
    int data_offset = ((header_offset + size) / DATA_ALIGNMENT_BYTES + 1) * DATA_ALIGNMENT_BYTES;
    int padded_size = data_offset - header_offset;
    fprintf(file, "%s%c%c%c%c%-*s\n", MAGIC, 1, 0, padded_size & 0xff, padded_size >> 8,
            padded_size - 1, header);

    /* A bfloat16 is the upper half of a float32. */
    for (size_t offset = 0; is_bfloat16 && offset < array->size; offset += 2)
        fwrite((char[]){0, 0, array->data[offset], array->data[offset + 1]}, 4, 1, file);
    if (!is_bfloat16 && array->size)
        fwrite(array->data, array->size, 1, file);
    return (fflush(file) == 0 && !ferror(file)) ||
           fail(error, ERROR_BAD_REQUEST, "cannot write the file: %s", strerror(errno));
}

static bool detect_npy(const struct file *file)
{
    return file_has_signature(file, FILE_SIGNATURE(MAGIC));
}

static bool open_array(struct input_file *file, const struct slice *expected_names,
                       size_t expected_name_count, msgpack_zone *zone, struct error *error)
{
    if (expected_name_count > 0)
        return fail(error, ERROR_BAD_REQUEST,
                    "cannot select \"%.*s\": a .npy file contains one unnamed array; save named "
                    "arrays with numpy.savez",
                    SLICE_ARGS(expected_names[0]));
    return name_list_init(&file->columns, "array", 1, zone, error);
}

static bool read_inputs(const struct input_file *file, struct input *const *inputs,
                        size_t input_count, msgpack_zone *zone, struct error *error)
{
    if (!npy_parse(file->file.contents, zone, &inputs[0]->array, error))
        return false;
    for (size_t i = 1; i < input_count; i++)
        inputs[i]->array = inputs[0]->array;
    return true;
}

const struct file_format npy_format = {
    .name = ".npy",
    .detect = detect_npy,
    .open = open_array,
    .read = read_inputs,
};
