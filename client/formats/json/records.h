/* records.h: JSON Lines, or one JSON list of objects, as records. An object may span lines. */
#ifndef CLIENT_FORMATS_JSON_RECORDS_H
#define CLIENT_FORMATS_JSON_RECORDS_H

#include "client/formats/file.h"
#include "client/formats/record.h"

/* Whether the first value, after any comments and the bracket of a list, is an object or absent. */
bool json_has_records(struct slice contents);

/* Implements the format's `open_records` (file_format.h). */
[[nodiscard]] bool json_open_records(const struct file *file, const struct record_options *options,
                                     msgpack_zone *zone, struct record_reader **result,
                                     struct error *error);

#endif
