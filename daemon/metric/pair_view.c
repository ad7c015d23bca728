#include "daemon/metric/pair_view.h"

#include <math.h>
#include <stdlib.h>

#include "daemon/numeric/specialize.h"

union element {
    double float64;
    float float32;
    int8_t int8;
    int16_t int16;
    int32_t int32;
    int64_t int64;
    uint8_t uint8;
    uint16_t uint16;
    uint32_t uint32;
    uint64_t uint64;
};

ALWAYS_INLINE union element load_element(const char *data, size_t index, size_t item_size)
{
    union element element;

    memcpy(&element, data + index * item_size, item_size);
    return element;
}

#define ELEMENT(member) load_element(data, index, sizeof(union element){}.member).member

/* Shifts the exponent and fraction into float64 position. The multiplication corrects the bias. */
ALWAYS_INLINE double widen_float16(uint16_t half)
{
    uint64_t sign = half >> 15, magnitude = half & 0x7fff;
    uint64_t non_finite_exponent = magnitude >= 0x7c00 ? 0x7ff : 0;

    return (union element){.uint64 = sign << 63 | non_finite_exponent << 52 | magnitude << 42}
               .float64 *
           0x1p1008;
}

ALWAYS_INLINE double widen_int64(int64_t integer)
{
    double value = (double)integer;

    if (__builtin_expect(integer >= -(INT64_C(1) << 53) && integer <= INT64_C(1) << 53, 1))
        return value;
    return value < 0x1p63 && (int64_t)value == integer ? value : NAN;
}

ALWAYS_INLINE double widen_uint64(uint64_t integer)
{
    double value = (double)integer;

    return value < 0x1p64 && (uint64_t)value == integer ? value : NAN;
}

ALWAYS_INLINE double widen_element(enum dtype dtype, const char *data, size_t index)
{
    switch (dtype) {
    case DTYPE_FLOAT64:
        return ELEMENT(float64);
    case DTYPE_FLOAT32:
        return ELEMENT(float32);
    case DTYPE_FLOAT16:
        return widen_float16(ELEMENT(uint16));
    case DTYPE_BFLOAT16:
        return (union element){.uint32 = (uint32_t)ELEMENT(uint16) << 16}.float32;
    case DTYPE_INT8:
        return ELEMENT(int8);
    case DTYPE_INT16:
        return ELEMENT(int16);
    case DTYPE_INT32:
        return ELEMENT(int32);
    case DTYPE_INT64:
        return widen_int64(ELEMENT(int64));
    case DTYPE_UINT8:
        return ELEMENT(uint8);
    case DTYPE_UINT16:
        return ELEMENT(uint16);
    case DTYPE_UINT32:
        return ELEMENT(uint32);
    case DTYPE_UINT64:
        return widen_uint64(ELEMENT(uint64));
    default:
        return NAN;
    }
}

double read_array_value(const struct array *array, size_t index)
{
    return widen_element(array->dtype, array->data, index);
}

/* Consecutive rows of one column of a row-major array. */
struct column_range {
    const uint32_t *row_map; /* The array row of each row, or nullptr. */
    size_t first_row, row_count, column, stride;
};

ALWAYS_INLINE void gather_values(enum dtype dtype, const char *data, struct column_range range,
                                 double *restrict buffer)
{
    if (range.row_map)
        for (size_t i = 0; i < range.row_count; i++)
            buffer[i] = widen_element(
                dtype, data, range.row_map[range.first_row + i] * range.stride + range.column);
    else if (range.stride > 1)
        for (size_t i = 0; i < range.row_count; i++)
            buffer[i] =
                widen_element(dtype, data, (range.first_row + i) * range.stride + range.column);
    else
        for (size_t i = 0; i < range.row_count; i++)
            buffer[i] = widen_element(dtype, data, range.first_row + i);
}

static const unaligned_double *read_range(const struct array *array, struct column_range range,
                                          double *buffer)
{
    if (array->dtype == DTYPE_FLOAT64 && !range.row_map && range.stride == 1)
        return (const unaligned_double *)array->data + range.first_row;

    /* The most common dtypes get specialized loops. */
    if (array->dtype == DTYPE_FLOAT64)
        gather_values(DTYPE_FLOAT64, array->data, range, buffer);
    else if (array->dtype == DTYPE_FLOAT32)
        gather_values(DTYPE_FLOAT32, array->data, range, buffer);
    else if (array->dtype == DTYPE_INT64)
        gather_values(DTYPE_INT64, array->data, range, buffer);
    else
        gather_values(array->dtype, array->data, range, buffer);
    return buffer;
}

const unaligned_double *read_array_values(const struct array *array, size_t first_index,
                                          size_t count, double *buffer)
{
    struct column_range range = {.first_row = first_index, .row_count = count, .stride = 1};

    return read_range(array, range, buffer);
}

/* `buffer` has a capacity of three times `row_count`. */
static struct block read_column_range(const struct pair_view *pair, size_t column, size_t first_row,
                                      size_t row_count, double *buffer)
{
    struct column_range target = {pair->target_rows, first_row, row_count, column,
                                  pair->column_count};
    struct column_range prediction = {pair->prediction_rows, first_row, row_count, column,
                                      pair->column_count};
    struct column_range weights = {pair->target_rows, first_row, row_count, 0, 1};

    return (struct block){
        read_range(pair->target, target, buffer),
        read_range(pair->prediction, prediction, buffer + row_count),
        pair->weights ? read_range(pair->weights, weights, buffer + 2 * row_count) : nullptr,
        row_count,
    };
}

struct block pair_view_read_block(const struct pair_view *pair, size_t column, size_t first_row,
                                  struct block_buffer *buffer)
{
    return read_column_range(pair, column, first_row, block_count_rows(first_row, pair->row_count),
                             buffer->values);
}

/* The pages of an array that is read in place are never touched, so they use no memory. */
bool pair_view_read_rows(const struct pair_view *pair, size_t column, struct rows *rows,
                         double **storage)
{
    *storage = reallocarray(nullptr, pair->row_count, 3 * sizeof **storage);
    if (!*storage)
        return false;

    struct block all = read_column_range(pair, column, 0, pair->row_count, *storage);
    *rows = (struct rows){all.target, all.prediction, all.weights, .count = all.row_count};
    return true;
}

double pair_view_read_target(const struct pair_view *pair, size_t column, size_t row)
{
    size_t array_row = pair->target_rows ? pair->target_rows[row] : row;

    return read_array_value(pair->target, array_row * pair->column_count + column);
}

double pair_view_read_prediction(const struct pair_view *pair, size_t column, size_t row)
{
    size_t array_row = pair->prediction_rows ? pair->prediction_rows[row] : row;

    return read_array_value(pair->prediction, array_row * pair->column_count + column);
}
