/* part.h: the columns of one Parquet file, as pandas would present them. */
#ifndef CLIENT_FORMATS_PARQUET_PART_H
#define CLIENT_FORMATS_PARQUET_PART_H

#include "client/formats/file.h"

/* "PAR1", and the first byte of the Thrift structure that follows it. */
#define PARQUET_SIGNATURE FILE_SIGNATURE("PAR1\x15")

struct parquet_column {
    struct slice name; /* Empty for an unnamed level of the index. */
    /* DuckDB's name of the type, except "FLOAT16" and "TIMEDELTA", which DuckDB reports as FLOAT
     * and BIGINT. */
    const char *type;
    /* The SQL for the value in read_parquet. It has no column name, because DuckDB renames columns
     * whose names differ only in case. */
    const char *expression;
};

struct parquet_part {
    const char *path;
    const char *relative_path; /* Below the dataset's directory, or "" for a single file. */

    /* Set by parquet_part_describe. */
    int64_t row_count;
    /* The `index_count` levels of the pandas index, the other stored columns, and a column for
     * each directory NAME=VALUE in `relative_path`. */
    struct parquet_column *columns;
    size_t column_count, index_count;
};

/* Reads the file's footer. The results are in `zone`. */
[[nodiscard]] bool parquet_part_describe(struct parquet_part *part, msgpack_zone *zone,
                                         struct error *error);

/* Returns the index of the first column named `name`, or column_count. */
size_t parquet_part_find_column(const struct parquet_part *part, struct slice name);

/* Prefixes the message with `relative_path`, unless it is empty. Returns false. */
bool fail_in_part(const struct parquet_part *part, struct error *error);

#endif
