/* array.h: a shaped array in C order, and its wire encodings. */
#ifndef SCHEMA_ARRAY_H
#define SCHEMA_ARRAY_H

#include "schema/dtype.h"
#include "schema/error.h"
#include "schema/wire.h"

static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "values are read in place");

/* `data` is borrowed, little-endian and possibly unaligned: read it with memcpy. An array whose
 * dtype is DTYPE_NONE is absent. */
struct array {
    enum dtype dtype;
    struct shape shape;
    const char *data;
    size_t size; /* In bytes. */
};

/* Decodes a typed map, a number or nested lists of numbers. The result borrows from `object` and
 * `zone`. Fails with bad_request for a malformed array, and with bad_shape or bad_dtype for ragged
 * lists and for items that float64 cannot represent exactly. */
[[nodiscard]] bool array_decode(const msgpack_object *object, msgpack_zone *zone,
                                struct array *array, struct error *error);

/* If `map` encodes a NumPy scalar, such as an item of `list(float32_array)`, stores it in *number
 * as a MessagePack number. Otherwise returns false and leaves *number unchanged. */
bool array_unwrap_scalar(const msgpack_object *map, msgpack_zone *zone, msgpack_object *number);

/* Encodes the typed map as msgpack-numpy does. The packer's callback receives `data` in a single
 * call, so it can reference the values instead of copying them. */
void array_encode(msgpack_packer *packer, const struct array *array);

/* Copies `size` bytes of elements, reversing each one's byte order. The buffers may be the same. */
void array_swap_bytes(enum dtype dtype, char *destination, const char *source, size_t size);

#endif
