/* value.h: `struct pairscore_value` wraps a msgpack-c object. A top-level result also owns the
 * memory of every value nested in it. */
#ifndef CLIENT_LIB_VALUE_H
#define CLIENT_LIB_VALUE_H

#include "client/lib/pairscore.h"
#include "schema/wire.h"

struct pairscore_value {
    msgpack_object object;
};

static inline const msgpack_object *value_get_object(const struct pairscore_value *value)
{
    return (const msgpack_object *)value;
}

/* Parses one message that has passed frame_scan, and takes ownership of the buffer's memory.
 * Returns nullptr if out of memory. */
[[nodiscard]] struct pairscore_value *value_parse(msgpack_sbuffer *message);

#endif
