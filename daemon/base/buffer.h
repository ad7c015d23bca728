/* buffer.h: a growable byte buffer. An allocation failure is sticky, so a writer checks
 * `has_failed` once, after its last append. */
#ifndef DAEMON_BASE_BUFFER_H
#define DAEMON_BASE_BUFFER_H

#include "schema/json_writer.h"

/* Initialize with {}. */
struct buffer {
    char *bytes;
    size_t size, capacity;
    bool has_failed;
};

/* Ensures capacity for `extra_size` bytes after `size`. */
[[nodiscard]] bool buffer_reserve(struct buffer *buffer, size_t extra_size);

static inline void buffer_append(struct buffer *buffer, const void *bytes, size_t size)
{
    if (size > 0 && (size <= buffer->capacity - buffer->size || buffer_reserve(buffer, size))) {
        memcpy(buffer->bytes + buffer->size, bytes, size);
        buffer->size += size;
    }
}

/* The packer and the JSON writer append to `buffer`, and must not outlive it. */
msgpack_packer buffer_make_packer(struct buffer *buffer);
struct json_writer buffer_make_json_writer(struct buffer *buffer);

/* Frees the bytes and resets `buffer` to {}. */
void buffer_free(struct buffer *buffer);

/* Transfers ownership of the bytes to `zone` and resets `buffer` to {}. Returns an absent slice if
 * any allocation failed. */
struct slice buffer_move_to_zone(struct buffer *buffer, msgpack_zone *zone);

#endif
