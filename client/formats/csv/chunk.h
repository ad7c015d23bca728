/* chunk.h: converts the selected columns of a range of rows to values, ids and hashes. */
#ifndef CLIENT_FORMATS_CSV_CHUNK_H
#define CLIENT_FORMATS_CSV_CHUNK_H

#include "client/formats/csv/table.h"
#include "client/formats/input.h"

struct csv_query {
    const struct csv_table *table;
    char decimal_mark;
    struct input *const *inputs;
    size_t input_count;
};

/* Initialize with {query}. Different threads may read different chunks of one query. */
struct csv_chunk {
    const struct csv_query *query;
    const char *end; /* The start of the next row. */
    size_t row_count;
    struct csv_skipped_rows skipped_rows;
    /* For each input: doubles or value hashes in row-major order, or ids with uint32_t length
     * prefixes. */
    msgpack_sbuffer outputs[INPUTS_MAX];
};

/* Replaces the chunk's contents with the rows that start in [start, limit). `limit` is the start of
 * a line. Error messages include the line, counted from start.line, and the column. */
[[nodiscard]] bool csv_chunk_read(struct csv_chunk *chunk, struct source_position start,
                                  const char *limit, struct error *error);

void csv_chunk_close(struct csv_chunk *chunk);

#endif
