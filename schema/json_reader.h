/* json_reader.h: converts JSON values to MessagePack. Only the daemon and the CLI link this module,
 * so that libpairscore does not depend on Jansson. */
#ifndef SCHEMA_JSON_READER_H
#define SCHEMA_JSON_READER_H

#include <jansson.h>

#include "schema/wire.h"

/* Packs `value`, or nil for nullptr. JSON has no NaN or infinity, so `decode_placeholder`, unless
 * it is nullptr, may return true to replace a value with the double that it stores in *real. */
void pack_json(msgpack_packer *packer, json_t *value,
               bool (*decode_placeholder)(const json_t *value, double *real));

/* Parses `text` and packs its value, or nil if `text` is absent or is not valid JSON. */
void pack_json_text(msgpack_packer *packer, struct slice text);

#endif
