/* query.h: runs SQL in DuckDB, which is loaded by the first query so that no other command pays for
 * it. The library is found relative to the executable. Used by one thread at a time. */
#ifndef CLIENT_FORMATS_PARQUET_QUERY_H
#define CLIENT_FORMATS_PARQUET_QUERY_H

#include "schema/error.h"
#include "schema/wire.h"

/* One column of a chunk of rows, borrowed for the duration of the callback. */
struct query_vector {
    const void *values;       /* Numbers as a C array. Read VARCHAR with query_get_text. */
    const uint64_t *validity; /* A bit for each row, or nullptr if no value is NULL. */
};

typedef bool query_chunk_handler(void *context, const struct query_vector *vectors,
                                 size_t row_count, struct error *error);

/* Streams the result of "SELECT `columns` FROM `table_function`(`path`)" to `handle_chunk`, in the
 * file's order. It may fail after some chunks. If `columns` is nullptr, it reports out of memory.
 */
[[nodiscard]] bool query_file(const char *columns, const char *table_function, const char *path,
                              query_chunk_handler *handle_chunk, void *context,
                              struct error *error);

static inline bool query_is_null(struct query_vector vector, size_t row)
{
    return vector.validity && !(vector.validity[row / 64] >> row % 64 & 1);
}

static inline int64_t query_get_integer(struct query_vector vector, size_t row)
{
    return ((const int64_t *)vector.values)[row];
}

/* Returns an absent slice for NULL. */
struct slice query_get_text(struct query_vector vector, size_t row);

/* These return a fragment of SQL in `zone`, or nullptr if out of memory. */
[[gnu::format(printf, 2, 3)]]
const char *query_format(msgpack_zone *zone, const char *format, ...);

/* A VARCHAR constant, spelled in hexadecimal so that no byte of `text` is SQL syntax. */
const char *query_quote_text(msgpack_zone *zone, struct slice text);

/* Separates `fragments` by commas. Also returns nullptr if one of them is nullptr. */
const char *query_join(msgpack_zone *zone, const char *const *fragments, size_t count);

#endif
