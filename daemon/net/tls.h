/* tls.h: server-side TLS on memory buffers. It does no I/O. */
#ifndef DAEMON_NET_TLS_H
#define DAEMON_NET_TLS_H

#include <openssl/types.h>

#include "daemon/base/buffer.h"
#include "schema/error.h"

/* Free it with SSL_CTX_free; each session holds its own reference. */
[[nodiscard]] SSL_CTX *tls_context_load(const char *certificate_path, const char *key_path,
                                        struct error *error);

/* Free it with SSL_free. nullptr when memory runs out. */
[[nodiscard]] SSL *tls_accept(SSL_CTX *context);

/* Queues ciphertext from the peer for tls_read. */
[[nodiscard]] bool tls_receive(SSL *tls, const char *bytes, size_t size);

enum {
    TLS_CLOSED = -1,
    TLS_FAILED = -2,
};

/* Returns the bytes decrypted, 0 if more input is needed, TLS_CLOSED or TLS_FAILED. */
ssize_t tls_read(SSL *tls, char *bytes, size_t size);

/* Encrypts `size` bytes, which may be 0, and appends all pending ciphertext to `output`. */
[[nodiscard]] bool tls_write(SSL *tls, const char *bytes, size_t size, struct buffer *output);

/* Queues the close_notify alert for tls_write. */
void tls_shutdown(SSL *tls);

/* Describes this thread's last OpenSSL error. */
const char *tls_get_error_string(void);

#endif
