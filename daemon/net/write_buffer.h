/* write_buffer.h: the pending output of one connection. */
#ifndef DAEMON_NET_WRITE_BUFFER_H
#define DAEMON_NET_WRITE_BUFFER_H

#include <openssl/types.h>
#include <uv.h>

#include "daemon/base/buffer.h"

struct write_buffer {
    struct buffer queued;  /* Replies are appended here. */
    struct buffer sending; /* Never reallocated, because libuv points into it. */
    size_t sent_bytes;     /* Of `sending`. */
    struct buffer encrypted;
    uv_write_t write;
    bool is_writing; /* The socket is full and `write` is pending. Its callback must clear this. */
};

static inline size_t write_buffer_get_unsent_bytes(const struct write_buffer *output)
{
    return output->queued.size + output->sending.size - output->sent_bytes;
}

/* The bytes to charge to the budget. */
static inline size_t write_buffer_get_cost(const struct write_buffer *output)
{
    return output->queued.size + output->sending.size;
}

/* Writes as much as the socket accepts, through `tls` unless that is nullptr. If bytes remain, it
 * starts an asynchronous write of one chunk, which ends in `on_written`. Fails if the stream is
 * broken or memory runs out. */
[[nodiscard]] bool write_buffer_flush(struct write_buffer *output, uv_stream_t *stream, SSL *tls,
                                      uv_write_cb on_written);

/* Must not be called while `is_writing`. */
void write_buffer_free(struct write_buffer *output);

#endif
