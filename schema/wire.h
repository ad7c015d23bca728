/* wire.h: helpers that read and write MessagePack values with msgpack-c. */
#ifndef SCHEMA_WIRE_H
#define SCHEMA_WIRE_H

#include <msgpack.h>

#include "schema/shape.h"
#include "schema/slice.h"

/* The readers treat nullptr, which wire_find_member returns for a missing key, as nil. */

/* Returns the bytes of a str or bin, or an absent slice for any other type. */
struct slice wire_get_slice(const msgpack_object *object);

/* Returns the value of a str or bin key, or nullptr if the key is missing or its value is nil. */
const msgpack_object *wire_find_member(const msgpack_object *map, const char *key);

[[nodiscard]] bool wire_get_integer(const msgpack_object *object, int64_t *value);

/* Also accepts an integer, because some encoders write integral doubles as integers. */
[[nodiscard]] bool wire_get_double(const msgpack_object *object, double *value);

/* Accepts a list of integers, each at least AXIS_ANY on the first axis and 0 on the others. */
[[nodiscard]] bool wire_get_shape(const msgpack_object *object, struct shape *shape);

/* Returns the type with its article, such as "a list", for error messages. */
const char *wire_get_type_name(const msgpack_object *object);

/* Allocates `count * size` bytes in `zone`, aligned for any type. Returns nullptr only if out of
 * memory, even for size 0. */
[[nodiscard]] void *zone_allocate(msgpack_zone *zone, size_t count, size_t size);

/* Returns a NUL-terminated copy in `zone`, or an absent slice if `text` is absent or allocation
 * fails. */
struct slice zone_copy_slice(msgpack_zone *zone, struct slice text);

/* The packer's callback must record write errors. An absent slice or nullptr is packed as nil. */
void pack_slice(msgpack_packer *packer, struct slice text);
void pack_string(msgpack_packer *packer, const char *string);
void pack_bytes(msgpack_packer *packer, struct slice bytes);
void pack_bool(msgpack_packer *packer, bool value);
void pack_shape(msgpack_packer *packer, const struct shape *shape);

#endif
