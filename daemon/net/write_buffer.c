#include "daemon/net/write_buffer.h"

#include "daemon/net/tls.h"

/* Bounds the TLS buffers, and lets a slow reader show progress before the stall timeout. */
constexpr size_t CHUNK_BYTES = 256 << 10;
constexpr size_t IDLE_CAPACITY_MAX = 64 << 10;

static void clear_buffer(struct buffer *buffer)
{
    if (buffer->capacity > IDLE_CAPACITY_MAX)
        buffer_free(buffer);
    buffer->size = 0;
}

static uv_buf_t take_next_chunk(struct write_buffer *output)
{
    if (output->sent_bytes == output->sending.size) {
        struct buffer drained = output->sending;
        clear_buffer(&drained);
        output->sending = output->queued;
        output->queued = drained;
        output->sent_bytes = 0;
    }
    size_t remaining = output->sending.size - output->sent_bytes;
    uv_buf_t chunk = {.len = remaining < CHUNK_BYTES ? remaining : CHUNK_BYTES};
    chunk.base = remaining ? output->sending.bytes + output->sent_bytes : nullptr;
    output->sent_bytes += chunk.len;
    return chunk;
}

bool write_buffer_flush(struct write_buffer *output, uv_stream_t *stream, SSL *tls,
                        uv_write_cb on_written)
{
    while (!output->is_writing) {
        if (output->queued.has_failed)
            return false;
        uv_buf_t chunk = take_next_chunk(output);
        if (tls) {
            clear_buffer(&output->encrypted);
            if (!tls_write(tls, chunk.base, chunk.len, &output->encrypted))
                return false;
            chunk = (uv_buf_t){.base = output->encrypted.bytes, .len = output->encrypted.size};
        }
        if (chunk.len == 0)
            break;
        int count = uv_try_write(stream, &chunk, 1);
        if (count < 0 && count != UV_EAGAIN)
            return false;
        if (count > 0)
            chunk = (uv_buf_t){.base = chunk.base + count, .len = chunk.len - (size_t)count};
        if (chunk.len > 0 && uv_write(&output->write, stream, &chunk, 1, on_written) != 0)
            return false;
        output->is_writing = chunk.len > 0;
    }
    return true;
}

void write_buffer_free(struct write_buffer *output)
{
    buffer_free(&output->queued);
    buffer_free(&output->sending);
    buffer_free(&output->encrypted);
    output->sent_bytes = 0;
}
