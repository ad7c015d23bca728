/* columns.h: reads the selected columns of a Parquet dataset. */
#ifndef CLIENT_FORMATS_PARQUET_COLUMNS_H
#define CLIENT_FORMATS_PARQUET_COLUMNS_H

#include "client/formats/input.h"

/* Implements the format's `read` (file_format.h). file->state is a struct parquet_dataset. */
[[nodiscard]] bool parquet_read_columns(const struct input_file *file, struct input *const *inputs,
                                        size_t input_count, msgpack_zone *zone,
                                        struct error *error);

#endif
