#include "daemon/net/server.h"

#include <errno.h>
#include <openssl/ssl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "daemon/base/log.h"
#include "daemon/net/peer.h"
#include "daemon/net/tls.h"
#include "schema/socket_path.h"

static void on_before_poll(uv_prepare_t *handle)
{
    struct server *server = handle->data;

    connection_set_process_pending(&server->connections);
    if (server->connections.is_stopping && server->connections.count == 0)
        uv_stop(handle->loop);
}

static void on_connection(uv_stream_t *listener, int status)
{
    struct server *server = listener->data;

    if (status == 0 && !connection_set_accept(&server->connections, listener, server->tls_context))
        status = UV_ENOMEM;
    if (status != 0)
        log_event("cannot accept a connection: %s", uv_strerror(status));
}

/* Removes the socket of a daemon that crashed, but no other kind of file. */
static bool remove_stale_socket(const char *path, struct error *error)
{
    struct stat file;

    if (lstat(path, &file) != 0)
        return true;
    int fd = S_ISSOCK(file.st_mode) ? socket_path_connect(path) : -1;
    if (fd >= 0)
        close(fd);
    return (S_ISSOCK(file.st_mode) && fd < 0 && errno == ECONNREFUSED && unlink(path) == 0) ||
           fail(error, ERROR_BAD_REQUEST,
                "%s is in use or is not a socket; choose another path with --socket", path);
}

static bool bind_unix_socket(struct server *server)
{
    server->socket_fd = socket_path_bind(server->options.socket_path);
    if (server->socket_fd >= 0)
        stat(server->options.socket_path, &server->socket_file);
    return server->socket_fd >= 0;
}

/* Returns a libuv status. */
static int start_unix_listener(struct server *server)
{
    int status = uv_pipe_open(&server->unix_listener, server->socket_fd);

    return status != 0 ? status
                       : uv_listen((uv_stream_t *)&server->unix_listener, SOMAXCONN, on_connection);
}

static bool listen_on_unix_socket(struct server *server, struct error *error)
{
    const char *path = server->options.socket_path;

    if (!remove_stale_socket(path, error))
        return false;
    int status = bind_unix_socket(server) ? start_unix_listener(server) : -errno;
    if (status != 0)
        return fail(error, ERROR_BAD_REQUEST,
                    "cannot listen on %s (%s); choose another path with --socket", path,
                    uv_strerror(status));
    log_event("listening on unix:%s", path);
    return true;
}

static bool resolve_address(const char *endpoint, struct addrinfo **addresses, struct error *error)
{
    const char *colon = strrchr(endpoint, ':');
    struct slice host = {endpoint, colon ? (size_t)(colon - endpoint) : 0};
    const struct addrinfo hints = {.ai_socktype = SOCK_STREAM, .ai_flags = AI_NUMERICSERV};
    char name[NI_MAXHOST], *end;

    if (host.size > 2 && endpoint[0] == '[')
        host = (struct slice){endpoint + 1, host.size - 2};
    if (!colon || host.size == 0 || !slice_copy_to_buffer(host, name, sizeof name) ||
        strtoul(colon + 1, &end, 10) > UINT16_MAX || end == colon + 1)
        return fail(error, ERROR_BAD_REQUEST, "--listen expects HOST:PORT, such as 0.0.0.0:7433");
    int status = getaddrinfo(name, colon + 1, &hints, addresses);
    return status == 0 || fail(error, ERROR_BAD_REQUEST, "cannot listen on %s: %s", endpoint,
                               gai_strerror(status));
}

static bool listen_on_tcp(struct server *server, struct error *error)
{
    const struct server_options *options = &server->options;
    struct sockaddr_storage bound;
    struct addrinfo *address;
    char name[64];

    server->tls_context = tls_context_load(options->certificate_path, options->key_path, error);
    if (!server->tls_context || !resolve_address(options->listen_address, &address, error))
        return false;
    int status = uv_tcp_bind(&server->tcp_listener, address->ai_addr, 0);
    freeaddrinfo(address);
    if (status == 0)
        status = uv_listen((uv_stream_t *)&server->tcp_listener, SOMAXCONN, on_connection);
    if (status == 0)
        status = uv_tcp_getsockname(&server->tcp_listener, (struct sockaddr *)&bound,
                                    &(int){sizeof bound});
    if (status != 0)
        return fail(error, ERROR_INTERNAL, "cannot listen on %s: %s", options->listen_address,
                    uv_strerror(status));
    format_address(&bound, name, sizeof name);
    log_event("listening on tls://%s", name);
    return true;
}

bool server_start(struct server *server, uv_loop_t *loop, struct error *error)
{
    const struct connection_limits *limits = &server->options.limits;

    server->connections.limits = *limits;
    server->connections.budget = (struct budget){.max = limits->buffered_bytes_max,
                                                 .reserved_max = limits->reserved_bytes_max};
    uv_update_time(loop);
    server->connections.last_close_time_ms = uv_now(loop);
    uv_pipe_init(loop, &server->unix_listener, false);
    uv_tcp_init(loop, &server->tcp_listener);
    uv_prepare_init(loop, &server->before_poll);
    server->unix_listener.data = server->tcp_listener.data = server->before_poll.data = server;
    uv_prepare_start(&server->before_poll, on_before_poll);
    return (!server->options.listen_address || listen_on_tcp(server, error)) &&
           listen_on_unix_socket(server, error);
}

void server_check_timeouts(struct server *server)
{
    connection_set_for_each(&server->connections, connection_check_timeouts);
}

static void on_unix_listener_closed(uv_handle_t *handle)
{
    struct server *server = handle->data;

    if (server->connections.is_stopping) {
        close(server->socket_fd);
        return;
    }
    uv_pipe_init(handle->loop, &server->unix_listener, false);
    int status = start_unix_listener(server);
    log_event("the socket %s was deleted: %s", server->options.socket_path,
              status == 0 ? "listening again" : uv_strerror(status));
}

void server_repair_socket(struct server *server)
{
    uv_handle_t *listener = (uv_handle_t *)&server->unix_listener;

    if (!uv_is_closing(listener) &&
        !file_matches_path(&server->socket_file, server->options.socket_path) &&
        bind_unix_socket(server))
        uv_close(listener, on_unix_listener_closed);
}

void server_reload_certificate(struct server *server)
{
    struct error error;

    if (!server->tls_context)
        return;
    SSL_CTX *reloaded =
        tls_context_load(server->options.certificate_path, server->options.key_path, &error);
    if (!reloaded) {
        log_event("cannot reload, so the previous certificate stays in use: %s", error.message);
        return;
    }
    SSL_CTX_free(server->tls_context);
    server->tls_context = reloaded;
    log_event("reloaded the certificate");
}

void server_stop(struct server *server)
{
    if (server->connections.is_stopping)
        return;
    server->connections.is_stopping = true;
    file_unlink_if_matches(&server->socket_file, server->options.socket_path);
    if (!uv_is_closing((uv_handle_t *)&server->unix_listener))
        uv_close((uv_handle_t *)&server->unix_listener, nullptr);
    uv_close((uv_handle_t *)&server->tcp_listener, nullptr);
    SSL_CTX_free(server->tls_context);
    server->tls_context = nullptr;
    connection_set_for_each(&server->connections, connection_end);
}

void server_force_close(struct server *server)
{
    connection_set_for_each(&server->connections, connection_close);
}
