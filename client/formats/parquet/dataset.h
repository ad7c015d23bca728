/* dataset.h: a Parquet file, or a directory of parts, as one table. */
#ifndef CLIENT_FORMATS_PARQUET_DATASET_H
#define CLIENT_FORMATS_PARQUET_DATASET_H

#include "client/formats/parquet/part.h"

struct parquet_dataset {
    /* At least one, in natural order. They have the same column names, in the same order. A part
     * without rows is omitted if there is another. */
    struct parquet_part *parts;
    size_t part_count;
    /* The parts are in subdirectories, or their names differ by more than a number. */
    bool has_undefined_order;
};

/* Reads the footer of each part. The results are in `zone`. */
[[nodiscard]] bool parquet_dataset_open(const struct file *file, msgpack_zone *zone,
                                        struct parquet_dataset *dataset, struct error *error);

#endif
