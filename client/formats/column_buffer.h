/* column_buffer.h: collects the columns that a format's `read` selects, and turns them into the
 * results of its inputs. */
#ifndef CLIENT_FORMATS_COLUMN_BUFFER_H
#define CLIENT_FORMATS_COLUMN_BUFFER_H

#include "client/formats/input.h"
#include "client/formats/spool.h"

/* One column of one input. */
struct column_buffer {
    struct input *input;
    size_t column;                   /* An index into input->file->columns. */
    struct fingerprint *fingerprint; /* Filled instead of the rest, for INPUT_FINGERPRINTS. */

    /* Set by the format. Ids are DTYPE_INT64, or DTYPE_STR with a struct slice for each item. */
    enum dtype dtype;
    struct shape shape;
    struct spool items;
};

struct column_buffers {
    struct column_buffer *buffers; /* In the order of the inputs and of their columns. */
    size_t count;
};

/* Returns empty buffers, which `zone` owns, or nullptr on failure. */
[[nodiscard]] struct column_buffers *column_buffers_create(struct input *const *inputs,
                                                           size_t input_count, msgpack_zone *zone,
                                                           struct error *error);

/* Sets each input's `array` or `ids`. The d columns of one input get shape (n, d), and must have
 * the same dtype and length. */
[[nodiscard]] bool column_buffers_finish(struct column_buffers *columns, msgpack_zone *zone,
                                         struct error *error);

/* Prefixes the message with the buffer's column, if it has a name. Returns false. */
bool fail_in_column(const struct column_buffer *buffer, struct error *error);

#endif
