/* encode.h: encodes a struct as MessagePack, driven by its field table. */
#ifndef DAEMON_BASE_ENCODE_H
#define DAEMON_BASE_ENCODE_H

#include "daemon/base/field.h"

/* Encodes the struct at `values` as a map. */
void encode_record(msgpack_packer *packer, const struct record *record, const void *values);

/* Encodes two structs as one map with the keys of both. */
void encode_merged_records(msgpack_packer *packer, const struct record *first,
                           const void *first_values, const struct record *second,
                           const void *second_values);

/* Encodes {key, value} string pairs as a map. A nullptr value is encoded as nil. */
void encode_string_map(msgpack_packer *packer, const char *const members[][2], size_t count);

/* Encodes an adapter mask as a list of names. */
void encode_adapters(msgpack_packer *packer, unsigned adapters);

/* Encodes `count` possibly unaligned doubles as a list, or nil if `values` is nullptr. */
void encode_doubles(msgpack_packer *packer, const void *values, size_t count);

#endif
