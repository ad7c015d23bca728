/* json_writer.h: writes compact JSON to a callback, without allocating.
 *
 * The writer inserts the commas and colons; the caller balances the containers. Write errors are
 * left for the sink to record, as a FILE does. */
#ifndef SCHEMA_JSON_WRITER_H
#define SCHEMA_JSON_WRITER_H

#include "schema/wire.h"

struct json_writer {
    msgpack_packer_write write;
    void *sink;
    /* Also escapes '<' and every character that character_is_safe rejects, so that the output is
     * safe on a terminal and inside an HTML script element. Without it, strings must be valid
     * UTF-8, and the escapes are part of the ledger's format: stored labels are hashed and
     * compared. */
    bool escapes_for_display;
    bool needs_comma; /* Private. */
};

void json_begin_object(struct json_writer *writer);
void json_end_object(struct json_writer *writer);
void json_begin_array(struct json_writer *writer);
void json_end_array(struct json_writer *writer);

/* Writes an object key. Returns `writer`, so that the call can be nested in the one that writes the
 * value. */
struct json_writer *json_write_key(struct json_writer *writer, const char *key);
struct json_writer *json_write_slice_key(struct json_writer *writer, struct slice key);

/* An absent slice and nullptr are written as null. */
void json_write_slice(struct json_writer *writer, struct slice text);
void json_write_string(struct json_writer *writer, const char *text);

void json_write_bool(struct json_writer *writer, bool value);
void json_write_integer(struct json_writer *writer, int64_t value);

/* Writes the shortest decimal that round-trips, or one of the strings "nan", "inf" and "-inf". */
void json_write_double(struct json_writer *writer, double value);

/* Writes any MessagePack value, with a bin as a hexadecimal string. nullptr is written as null. */
void json_write_value(struct json_writer *writer, const msgpack_object *value);

#endif
