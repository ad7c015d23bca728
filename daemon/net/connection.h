/* connection.h: client streams. A connection turns bytes into messages for a protocol's session,
 * and applies backpressure and timeouts. It knows no method.
 *
 * Everything here runs on the event loop's thread. No function that a session calls re-enters the
 * session: the I/O is deferred to connection_set_process_pending, which runs just before the loop
 * polls, so the replies of one commit leave in one write. A connection is freed once it is closed
 * and its session has released every message. */
#ifndef DAEMON_NET_CONNECTION_H
#define DAEMON_NET_CONNECTION_H

#include "daemon/net/message_reader.h"
#include "daemon/net/write_buffer.h"

constexpr size_t UNAUTHENTICATED_MESSAGE_BYTES_MAX = 4096;

/* Connections past the limit are accepted, up to this many, only to be sent an error. */
constexpr size_t EXCESS_CONNECTIONS_MAX = 64;

struct connection;

/* The callbacks of the layer that interprets messages. */
struct protocol {
    /* Returns the session, or nullptr to refuse the connection. */
    void *(*open)(void *context, struct connection *connection);
    /* The session must pass the message to connection_release_message. */
    void (*receive)(void *session, struct message *message);
    /* The connection may have become uncongested or lost. */
    void (*resume)(void *session);
    /* Polled every second. If it returns false, the connection is closed after
     * UNAUTHENTICATED_TIMEOUT_MS. */
    bool (*is_authorized)(void *session);
    /* Called after the last message was released. */
    void (*close)(void *session);
};

struct connection_limits {
    size_t message_bytes_max, buffered_bytes_max, reserved_bytes_max;
    size_t connection_count_max;
    size_t stall_timeout_seconds;
};

/* All connections, and the resources that they share. */
struct connection_set {
    /* Set by the owner. */
    struct connection_limits limits;
    struct protocol protocol;
    void *protocol_context;
    struct pool *hash_pool;
    struct budget budget;
    bool is_stopping;

    size_t count, excess_count;
    uint64_t last_close_time_ms; /* From uv_now. */

    /* Private. */
    struct connection *newest, *first_pending;
    char read_buffer[256 << 10]; /* For every read that does not go directly into a payload. */
};

struct connection {
    union {
        uv_handle_t handle;
        uv_stream_t stream;
        uv_pipe_t pipe;
        uv_tcp_t tcp;
    };
    struct connection_set *set;
    char peer_name[64]; /* The local user's name, or the remote address. */
    bool is_authenticated;

    /* Private. */
    void *session;
    struct connection *next, *previous, *next_pending;
    bool is_pending;
    enum {
        CONNECTION_OPEN,
        CONNECTION_ENDING, /* It accepts no more messages, but answers those received. */
        /* The write side is shut down. Input is read and discarded, so that a TCP reset cannot
         * destroy the last reply. */
        CONNECTION_LINGERING,
        CONNECTION_CLOSING,
        CONNECTION_CLOSED,
    } state;
    bool exceeds_connection_limit;
    bool is_reading, has_received_eof;
    SSL *tls;
    struct message_reader reader;
    struct buffer backlog; /* Received while paused, and not yet fed to `reader`. */
    struct write_buffer output;
    size_t output_cost;                 /* As last charged to the budget. */
    size_t message_count, message_cost; /* Of the messages that the session holds. */
    uv_shutdown_t shutdown;
    uint64_t unauthenticated_since_ms, last_progress_ms; /* From uv_now. */
    size_t bytes_since_progress, unauthenticated_bytes;
};

/* Accepts the listener's waiting client. A TCP client gets TLS from `tls_context`; a Unix socket
 * client starts authenticated. Fails if memory runs out. */
[[nodiscard]] bool connection_set_accept(struct connection_set *set, uv_stream_t *listener,
                                         SSL_CTX *tls_context);

/* Runs the deferred I/O of every connection that has any. */
void connection_set_process_pending(struct connection_set *set);

void connection_set_for_each(struct connection_set *set,
                             void (*visit)(struct connection *connection));

/* Closes the connection if one of its timeouts has expired, or if its peer has disconnected. */
void connection_check_timeouts(struct connection *connection);

/* Accepts no more messages, and closes once all are released and the replies are sent. */
void connection_end(struct connection *connection);

/* Closes without sending pending replies. */
void connection_close(struct connection *connection);

/* The buffer to which a session appends replies. */
struct buffer *connection_get_output(struct connection *connection);

void connection_release_message(struct connection *connection, struct message *message);

/* Lifts the limits on an unauthenticated peer. */
void connection_mark_authenticated(struct connection *connection);

/* Whether replies can no longer reach the peer. */
bool connection_is_lost(const struct connection *connection);

/* Whether so much output is unsent that no new request should start. */
bool connection_is_congested(const struct connection *connection);

#endif
