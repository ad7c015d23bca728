/* server.h: the Unix socket and TLS listeners. Everything runs on the event loop's thread. */
#ifndef DAEMON_NET_SERVER_H
#define DAEMON_NET_SERVER_H

#include "daemon/base/file.h"
#include "daemon/net/connection.h"
#include "schema/error.h"

struct server_options {
    const char *socket_path;
    const char *listen_address; /* "HOST:PORT", or nullptr. */
    const char *certificate_path, *key_path;
    struct connection_limits limits;
};

struct server {
    struct server_options options;
    struct connection_set connections;

    /* Private. */
    uv_pipe_t unix_listener;
    uv_tcp_t tcp_listener;
    uv_prepare_t before_poll;
    SSL_CTX *tls_context;
    struct stat socket_file;
    int socket_fd; /* The bound socket for `unix_listener`. */
};

/* The caller sets `options`, and the protocol and hash pool of `connections`; the rest is zero.
 * Call server_stop even if this fails. */
[[nodiscard]] bool server_start(struct server *server, uv_loop_t *loop, struct error *error);

/* Call once a second. */
void server_check_timeouts(struct server *server);

/* Creates the Unix socket again if its file was deleted. */
void server_repair_socket(struct server *server);

/* Loads the certificate and key again for new connections. A failure is logged and changes nothing.
 */
void server_reload_certificate(struct server *server);

/* Stops listening and ends every connection. The loop stops once the last is closed. */
void server_stop(struct server *server);

/* Closes every connection without draining it. */
void server_force_close(struct server *server);

#endif
