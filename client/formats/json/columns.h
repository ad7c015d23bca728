/* columns.h: reads inputs from JSON. These functions implement the format's `open` and `read`
 * (file_format.h). Error messages include the line. */
#ifndef CLIENT_FORMATS_JSON_COLUMNS_H
#define CLIENT_FORMATS_JSON_COLUMNS_H

#include "client/formats/input.h"

[[nodiscard]] bool json_open_columns(struct input_file *file, const struct slice *expected_names,
                                     size_t expected_name_count, msgpack_zone *zone,
                                     struct error *error);

[[nodiscard]] bool json_read_columns(const struct input_file *file, struct input *const *inputs,
                                     size_t input_count, msgpack_zone *zone, struct error *error);

#endif
