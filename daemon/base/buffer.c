#include "daemon/base/buffer.h"

bool buffer_reserve(struct buffer *buffer, size_t extra_size)
{
    size_t required_capacity = buffer->size + extra_size;
    size_t grown_capacity = buffer->capacity + buffer->capacity / 2;

    if (required_capacity <= buffer->capacity)
        return true;
    size_t capacity = required_capacity > grown_capacity ? required_capacity : grown_capacity;
    char *bytes = buffer->has_failed ? nullptr : realloc(buffer->bytes, capacity);
    if (!bytes) {
        buffer->has_failed = true;
        return false;
    }
    buffer->bytes = bytes;
    buffer->capacity = capacity;
    return true;
}

static int append_callback(void *buffer, const char *bytes, size_t size)
{
    buffer_append(buffer, bytes, size);
    return 0;
}

msgpack_packer buffer_make_packer(struct buffer *buffer)
{
    return (msgpack_packer){buffer, append_callback};
}

struct json_writer buffer_make_json_writer(struct buffer *buffer)
{
    return (struct json_writer){.write = append_callback, .sink = buffer};
}

void buffer_free(struct buffer *buffer)
{
    free(buffer->bytes);
    *buffer = (struct buffer){};
}

struct slice buffer_move_to_zone(struct buffer *buffer, msgpack_zone *zone)
{
    struct slice contents = {buffer->bytes ? buffer->bytes : "", buffer->size};

    if (buffer->has_failed || !msgpack_zone_push_finalizer(zone, free, buffer->bytes)) {
        buffer_free(buffer);
        return (struct slice){};
    }
    *buffer = (struct buffer){};
    return contents;
}
