/* key_encoding.h: encodes the values of several key columns as one string id for each row.
 *
 * The components are joined by commas, and a comma or backslash within one is escaped with a
 * backslash. The Python client uses the same encoding, so both produce the same digest. */
#ifndef CLIENT_FORMATS_KEY_ENCODING_H
#define CLIENT_FORMATS_KEY_ENCODING_H

#include "schema/ids.h"

constexpr size_t KEY_COLUMNS_MAX = 8;

/* Fails if the components differ in length. The result borrows from `zone`. */
[[nodiscard]] bool key_encode(const struct ids *components, size_t component_count,
                              msgpack_zone *zone, struct ids *ids, struct error *error);

#endif
