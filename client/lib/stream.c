#include "client/lib/stream.h"

#include <errno.h>
#include <netdb.h>
#include <netinet/tcp.h>
#include <openssl/err.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>
#include <poll.h>
#include <pthread.h>
#include <time.h>
#include <unistd.h>

#include "client/lib/fault.h"

static int64_t get_monotonic_ms(void)
{
    struct timespec now;

    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

bool stream_wait(struct stream *stream, int timeout_ms)
{
    struct pollfd descriptor = {stream->fd, stream->poll_events, 0};
    int64_t deadline = get_monotonic_ms() + timeout_ms;

    stream->poll_events = 0;
    for (int64_t remaining_ms = timeout_ms; remaining_ms > 0;
         remaining_ms = deadline - get_monotonic_ms())
        if (poll(&descriptor, 1, (int)remaining_ms) > 0)
            return true;
    return false;
}

static ssize_t add_poll_event(struct stream *stream, short event)
{
    stream->poll_events = (short)(stream->poll_events | event);
    return 0;
}

static ssize_t convert_socket_result(struct stream *stream, ssize_t transferred, short event)
{
    if (transferred > 0)
        return transferred;
    return transferred < 0 && (errno == EAGAIN || errno == EINTR) ? add_poll_event(stream, event)
                                                                  : -1;
}

static ssize_t convert_tls_result(struct stream *stream, int status, const size_t *transferred)
{
    switch (SSL_get_error(stream->tls, status)) {
    case SSL_ERROR_NONE:
        return (ssize_t)*transferred;
    case SSL_ERROR_WANT_READ:
        return add_poll_event(stream, POLLIN);
    case SSL_ERROR_WANT_WRITE:
        return add_poll_event(stream, POLLOUT);
    default:
        return -1;
    }
}

ssize_t stream_read(struct stream *stream, char *buffer, size_t capacity)
{
    size_t transferred;

    if (!stream->tls)
        return convert_socket_result(stream, recv(stream->fd, buffer, capacity, MSG_DONTWAIT),
                                     POLLIN);
    ERR_clear_error();
    return convert_tls_result(stream, SSL_read_ex(stream->tls, buffer, capacity, &transferred),
                              &transferred);
}

ssize_t stream_write(struct stream *stream, struct iovec *iovecs, size_t count)
{
    struct msghdr message = {.msg_iov = iovecs, .msg_iovlen = count};
    size_t transferred;

    if (!stream->tls)
        return convert_socket_result(
            stream, sendmsg(stream->fd, &message, MSG_DONTWAIT | MSG_NOSIGNAL), POLLOUT);
    ERR_clear_error();
    return convert_tls_result(
        stream, SSL_write_ex(stream->tls, iovecs->iov_base, iovecs->iov_len, &transferred),
        &transferred);
}

/* Does not send close_notify, which from a forked child would terminate the parent's session.
 * Messages are framed, so the daemon detects truncation without it. */
void stream_close(struct stream *stream)
{
    SSL_free(stream->tls);
    if (stream->fd >= 0)
        close(stream->fd);
    *stream = (struct stream){.fd = -1};
}

/* OpenSSL's socket BIO calls write(), which can raise SIGPIPE, so writes use this BIO instead. */
static BIO_METHOD *nosignal_bio_method;

static int write_without_signal(BIO *bio, const char *bytes, int size)
{
    const struct stream *stream = BIO_get_data(bio);
    int sent = (int)send(stream->fd, bytes, (size_t)size, MSG_NOSIGNAL);

    BIO_clear_retry_flags(bio);
    if (BIO_sock_should_retry(sent))
        BIO_set_retry_write(bio);
    return sent;
}

static long control_nosignal_bio(BIO *, int command, long, void *)
{
    return command == BIO_CTRL_FLUSH;
}

static void create_nosignal_bio_method(void)
{
    nosignal_bio_method =
        BIO_meth_new(BIO_get_new_index() | BIO_TYPE_SOURCE_SINK, "socket with MSG_NOSIGNAL");
    if (nosignal_bio_method) {
        BIO_meth_set_write(nosignal_bio_method, write_without_signal);
        BIO_meth_set_ctrl(nosignal_bio_method, control_nosignal_bio);
    }
}

/* Returns 0 or an errno value. */
static int connect_to_address(struct stream *stream, const struct addrinfo *address, int timeout_ms)
{
    int error_number = 0, enabled = 1;
    socklen_t size = sizeof error_number;

    stream_close(stream);
    stream->fd = socket(address->ai_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (stream->fd < 0 ||
        (connect(stream->fd, address->ai_addr, address->ai_addrlen) != 0 && errno != EINPROGRESS))
        return errno;
    setsockopt(stream->fd, IPPROTO_TCP, TCP_NODELAY, &enabled, sizeof enabled);
    add_poll_event(stream, POLLOUT);
    if (!stream_wait(stream, timeout_ms))
        return ETIMEDOUT;
    getsockopt(stream->fd, SOL_SOCKET, SO_ERROR, &error_number, &size);
    return error_number;
}

static bool open_tcp(struct stream *stream, const struct endpoint *endpoint,
                     struct pairscore_error *error)
{
    struct addrinfo hints = {.ai_socktype = SOCK_STREAM}, *addresses;
    int status = getaddrinfo(endpoint->host, endpoint->port, &hints, &addresses);
    int error_number = EHOSTUNREACH;

    if (status != 0)
        return fault(error, "unavailable", "cannot resolve the host %s: %s", endpoint->host,
                     gai_strerror(status));
    for (const struct addrinfo *address = addresses; address && error_number;
         address = address->ai_next)
        error_number =
            connect_to_address(stream, address, endpoint_get_connect_timeout_ms(endpoint));
    freeaddrinfo(addresses);
    return !error_number ||
           fault(error, error_number == ETIMEDOUT ? "timeout" : "unavailable",
                 "cannot reach %s: %s; check that pairscored is listening on that address",
                 endpoint->name, strerror(error_number));
}

static bool create_tls_session(struct stream *stream, const char *ca_file,
                               struct pairscore_error *error)
{
    SSL_CTX *context = SSL_CTX_new(TLS_client_method());

    if (!context)
        return fault_out_of_memory(error);
    if (SSL_CTX_get_min_proto_version(context) < TLS1_2_VERSION) /* Never lower the system's. */
        SSL_CTX_set_min_proto_version(context, TLS1_2_VERSION);
    SSL_CTX_set_verify(context, SSL_VERIFY_PEER, nullptr);
    SSL_CTX_set_mode(context, SSL_MODE_ENABLE_PARTIAL_WRITE);
    bool has_loaded_ca = *ca_file ? SSL_CTX_load_verify_file(context, ca_file)
                                  : SSL_CTX_set_default_verify_paths(context);
    stream->tls = SSL_new(context);
    SSL_CTX_free(context);
    if (!has_loaded_ca)
        return fault(error, "bad_request",
                     "the CA file %s is missing or contains no PEM certificate", ca_file);
    return stream->tls || fault_out_of_memory(error);
}

static bool attach_tls_session(struct stream *stream, const char *host)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;

    pthread_once(&once, create_nosignal_bio_method);
    BIO *write_bio = nosignal_bio_method ? BIO_new(nosignal_bio_method) : nullptr;
    if (!write_bio)
        return false;
    BIO_set_data(write_bio, stream);
    SSL_set0_wbio(stream->tls, write_bio);
    SSL_set_hostflags(stream->tls, X509_CHECK_FLAG_NO_PARTIAL_WILDCARDS);
    return SSL_set_rfd(stream->tls, stream->fd) &&
           (X509_VERIFY_PARAM_set1_ip_asc(SSL_get0_param(stream->tls), host) ||
            (SSL_set1_host(stream->tls, host) && SSL_set_tlsext_host_name(stream->tls, host)));
}

static bool report_handshake_error(const struct stream *stream, const struct endpoint *endpoint,
                                   struct pairscore_error *error)
{
    long verify_result = SSL_get_verify_result(stream->tls);
    const char *reason = ERR_reason_error_string(ERR_peek_error());

    if (verify_result == X509_V_ERR_HOSTNAME_MISMATCH ||
        verify_result == X509_V_ERR_IP_ADDRESS_MISMATCH)
        return fault(error, "untrusted",
                     "the certificate of %s is not for the host name %s; use a host name that the "
                     "certificate lists",
                     endpoint->name, endpoint->host);
    if (verify_result != X509_V_OK)
        return fault(error, "untrusted",
                     "the certificate of %s is not trusted (%s); set PAIRSCORE_CA to the "
                     "certificate file of the CA that signed it",
                     endpoint->name, X509_verify_cert_error_string(verify_result));
    return fault(error, "unavailable", "the TLS handshake with %s failed: %s", endpoint->name,
                 reason ? reason : "the connection was closed");
}

bool stream_open_tls(struct stream *stream, const struct endpoint *endpoint,
                     struct pairscore_error *error)
{
    const size_t success = 1; /* The value that convert_tls_result returns for SSL_ERROR_NONE. */

    if (!open_tcp(stream, endpoint, error) || !create_tls_session(stream, endpoint->path, error))
        return false;
    if (!attach_tls_session(stream, endpoint->host))
        return fault_out_of_memory(error);
    do {
        ERR_clear_error();
        ssize_t status = convert_tls_result(stream, SSL_connect(stream->tls), &success);
        if (status != 0)
            return status > 0 || report_handshake_error(stream, endpoint, error);
    } while (stream_wait(stream, endpoint_get_connect_timeout_ms(endpoint)));
    return fault(error, "timeout", "the TLS handshake with %s timed out after %.3g seconds",
                 endpoint->name, endpoint_get_connect_timeout_ms(endpoint) / 1000.0);
}
