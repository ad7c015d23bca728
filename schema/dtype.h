/* dtype.h: array element types, with NumPy's names. */
#ifndef SCHEMA_DTYPE_H
#define SCHEMA_DTYPE_H

#include "schema/slice.h"

enum dtype : unsigned {
    DTYPE_NONE, /* Unknown or absent. */
    DTYPE_FLOAT64,
    DTYPE_FLOAT32,
    DTYPE_FLOAT16,
    DTYPE_BFLOAT16,
    DTYPE_INT8,
    DTYPE_INT16,
    DTYPE_INT32,
    DTYPE_INT64,
    DTYPE_UINT8,
    DTYPE_UINT16,
    DTYPE_UINT32,
    DTYPE_UINT64,

    /* No contract accepts these. They are listed so that a refusal can name them. */
    DTYPE_BOOL,
    DTYPE_FLOAT128,
    DTYPE_COMPLEX64,
    DTYPE_COMPLEX128,
    DTYPE_STR,
    DTYPE_BYTES,
    DTYPE_DATETIME,
    DTYPE_TIMEDELTA,
    DTYPE_VOID,
    DTYPE_OBJECT,
    DTYPE_COUNT
};

/* Returns the NumPy name, such as "float32". */
const char *dtype_get_name(enum dtype dtype);

/* Returns the little-endian type string used on the wire: "<f4", "|u1", "bfloat16". */
const char *dtype_get_type_string(enum dtype dtype);

/* Returns the element size in bytes, or 0 for DTYPE_NONE and for DTYPE_STR and later types. */
size_t dtype_get_item_size(enum dtype dtype);

/* True for float64, float32, float16 and bfloat16. */
bool dtype_is_float(enum dtype dtype);

bool dtype_is_integer(enum dtype dtype);

/* Parses "float32", "torch.float32", "np.float32", "dtype('float32')", "double", "<f4" or ">f4".
 * Names are case-insensitive. Returns DTYPE_NONE for anything else. `is_big_endian` may be
 * nullptr. */
enum dtype dtype_parse(struct slice text, bool *is_big_endian);

#endif
