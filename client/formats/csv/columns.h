/* columns.h: reads the selected columns of a table as float64 arrays, ids and fingerprints. */
#ifndef CLIENT_FORMATS_CSV_COLUMNS_H
#define CLIENT_FORMATS_CSV_COLUMNS_H

#include "client/formats/file.h"
#include "client/formats/input.h"

/* These implement `open` and `read` of struct file_format. */
[[nodiscard]] bool csv_open_columns(struct input_file *file, const struct slice *expected_names,
                                    size_t expected_name_count, msgpack_zone *zone,
                                    struct error *error);
[[nodiscard]] bool csv_read_columns(const struct input_file *file, struct input *const *inputs,
                                    size_t input_count, msgpack_zone *zone, struct error *error);

#endif
