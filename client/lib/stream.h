/* stream.h: a non-blocking socket, with or without TLS, that never raises SIGPIPE. */
#ifndef CLIENT_LIB_STREAM_H
#define CLIENT_LIB_STREAM_H

#include <openssl/types.h>
#include <sys/uio.h>

#include "client/lib/endpoint.h"

struct stream {
    int fd; /* -1 when closed. */
    SSL *tls;
    short poll_events; /* The events required by the calls that returned 0. */
};

/* Connects over TCP, and verifies the server's certificate and host name. */
[[nodiscard]] bool stream_open_tls(struct stream *stream, const struct endpoint *endpoint,
                                   struct pairscore_error *error);

/* Each returns the number of bytes transferred, 0 if it would block, or -1 on error or end of
 * stream. */
ssize_t stream_read(struct stream *stream, char *buffer, size_t capacity);
ssize_t stream_write(struct stream *stream, struct iovec *iovecs, size_t count);

/* Waits until a call that returned 0 can be retried. Returns false on timeout. */
[[nodiscard]] bool stream_wait(struct stream *stream, int timeout_ms);

void stream_close(struct stream *stream);

#endif
