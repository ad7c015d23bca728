#include "daemon/net/connection.h"

#include <openssl/ssl.h>

#include "daemon/base/log.h"
#include "daemon/net/peer.h"
#include "daemon/net/tls.h"

constexpr size_t IN_FLIGHT_MESSAGES_MAX = 1024;
constexpr size_t IN_FLIGHT_BYTES_MAX = 64 << 20;
constexpr size_t UNSENT_BYTES_MAX = 1 << 20;
constexpr size_t UNAUTHENTICATED_BYTES_MAX = 32 << 10;
constexpr uint64_t UNAUTHENTICATED_TIMEOUT_MS = 5000;
constexpr uint64_t LINGER_TIMEOUT_SECONDS = 5;
constexpr size_t PROGRESS_BYTES_MIN = 16 << 10; /* Fewer bytes do not reset the stall timeout. */
constexpr size_t PEEK_BYTES = 1 << 10;          /* Enough for the header of the next array. */

bool connection_is_lost(const struct connection *connection)
{
    return connection->state >= CONNECTION_LINGERING;
}

bool connection_is_congested(const struct connection *connection)
{
    return !connection_is_lost(connection) &&
           write_buffer_get_unsent_bytes(&connection->output) >= UNSENT_BYTES_MAX;
}

static void mark_pending(struct connection *connection)
{
    if (connection->is_pending)
        return;
    connection->is_pending = true;
    connection->next_pending = connection->set->first_pending;
    connection->set->first_pending = connection;
}

static void record_progress(struct connection *connection)
{
    connection->last_progress_ms = uv_now(connection->handle.loop);
    connection->bytes_since_progress = 0;
}

static void on_closed(uv_handle_t *handle)
{
    struct connection *connection = handle->data;

    connection->state = CONNECTION_CLOSED;
    mark_pending(connection);
}

void connection_close(struct connection *connection)
{
    if (connection->state >= CONNECTION_CLOSING)
        return;
    connection->state = CONNECTION_CLOSING;
    uv_close(&connection->handle, on_closed);
}

static void abort_connection(struct connection *connection, const char *cause)
{
    log_event("closed the connection of %s: %s", connection->peer_name, cause);
    connection_close(connection);
}

void connection_end(struct connection *connection)
{
    if (connection->state == CONNECTION_OPEN)
        connection->state = CONNECTION_ENDING;
    mark_pending(connection);
}

struct buffer *connection_get_output(struct connection *connection)
{
    mark_pending(connection);
    return &connection->output.queued;
}

void connection_release_message(struct connection *connection, struct message *message)
{
    connection->message_count--;
    connection->message_cost -= message->cost;
    message_free(message, &connection->set->budget);
    mark_pending(connection);
}

void connection_mark_authenticated(struct connection *connection)
{
    connection->is_authenticated = true;
    connection->reader.frame.limits.bytes_max = connection->set->limits.message_bytes_max;
}

/* A connection pauses only between messages, so a message that has begun is always read. */
static bool is_paused(const struct connection *connection)
{
    const struct budget *budget = &connection->set->budget;
    bool is_busy =
        connection->message_count > 0 || write_buffer_get_unsent_bytes(&connection->output) > 0;

    return is_busy && message_reader_is_idle(&connection->reader) &&
           (connection->message_count >= IN_FLIGHT_MESSAGES_MAX ||
            connection->message_cost >= IN_FLIGHT_BYTES_MAX ||
            connection->message_cost >= budget->max / 4 || budget->used > budget->max ||
            connection_is_congested(connection));
}

static void deliver_message(struct connection *connection, struct message *message)
{
    if (connection->exceeds_connection_limit)
        message->status = MESSAGE_TOO_MANY_CONNECTIONS;
    if (message_status_is_fatal(message->status))
        connection_end(connection);
    connection->message_count++;
    connection->message_cost += message->cost;
    connection->set->protocol.receive(connection->session, message);
}

/* Returns the byte count consumed before a pause. Bytes after the last message are discarded. */
static size_t consume_input(struct connection *connection, const char *bytes, size_t size)
{
    size_t offset = 0, consumed;

    for (; offset < size && connection->state == CONNECTION_OPEN; offset += consumed) {
        if (is_paused(connection))
            return offset;
        if (message_reader_is_idle(&connection->reader) && !connection->output.is_writing)
            record_progress(connection);
        struct message *message =
            message_reader_feed(&connection->reader, bytes + offset, size - offset, &consumed);
        if (message)
            deliver_message(connection, message);
        else if (connection->reader.has_failed)
            connection_end(connection);
    }
    return size;
}

static void consume_or_buffer_input(struct connection *connection, const char *bytes, size_t size)
{
    size_t consumed = connection->backlog.size ? 0 : consume_input(connection, bytes, size);

    buffer_append(&connection->backlog, bytes + consumed, size - consumed);
    if (connection->backlog.has_failed)
        abort_connection(connection, "out of memory");
}

/* A payload is often followed by another; a short read then avoids copying that one's bytes. */
static uv_buf_t get_read_buffer(struct connection *connection)
{
    struct connection_set *set = connection->set;
    uv_buf_t payload_buffer = message_reader_get_payload_buffer(&connection->reader);
    size_t size = connection->reader.has_fed_payload ? PEEK_BYTES : sizeof set->read_buffer;

    return payload_buffer.len ? payload_buffer : uv_buf_init(set->read_buffer, size);
}

/* Consumes the backlog and any decrypted input. Returns whether the backlog is empty. */
static bool consume_backlog(struct connection *connection)
{
    struct buffer *backlog = &connection->backlog;
    size_t consumed = consume_input(connection, backlog->bytes, backlog->size);

    if (consumed == backlog->size)
        buffer_free(backlog);
    else
        memmove(backlog->bytes, backlog->bytes + consumed, backlog->size -= consumed);

    while (connection->tls && connection->state == CONNECTION_OPEN && backlog->size == 0) {
        uv_buf_t buffer = get_read_buffer(connection);
        ssize_t count = tls_read(connection->tls, buffer.base, buffer.len);
        if (count == 0)
            break;
        if (count == TLS_FAILED)
            log_event("TLS with %s failed: %s", connection->peer_name, tls_get_error_string());
        if (count < 0)
            connection_end(connection);
        else
            consume_or_buffer_input(connection, buffer.base, (size_t)count);
    }
    return backlog->size == 0;
}

static void on_allocate(uv_handle_t *handle, size_t, uv_buf_t *buffer)
{
    struct connection *connection = handle->data;
    struct connection_set *set = connection->set;

    *buffer = connection->tls ? uv_buf_init(set->read_buffer, sizeof set->read_buffer)
                              : get_read_buffer(connection);
}

static void set_reading(struct connection *connection, bool is_reading);

static void receive_bytes(struct connection *connection, const char *bytes, size_t size)
{
    connection->bytes_since_progress += size;
    if (!connection->tls)
        consume_or_buffer_input(connection, bytes, size);
    else if (tls_receive(connection->tls, bytes, size))
        consume_backlog(connection);
    else
        abort_connection(connection, "out of memory");

    connection->unauthenticated_bytes += connection->is_authenticated ? 0 : size;
    if (!connection->is_authenticated &&
        connection->unauthenticated_bytes > UNAUTHENTICATED_BYTES_MAX)
        connection_end(connection);
    if (connection->bytes_since_progress >= PROGRESS_BYTES_MIN && !connection->output.is_writing)
        record_progress(connection);
    if (connection->backlog.size > 0)
        set_reading(connection, false);
}

static void on_read(uv_stream_t *stream, ssize_t count, const uv_buf_t *buffer)
{
    struct connection *connection = stream->data;

    if (count > 0 && connection->state == CONNECTION_OPEN) {
        receive_bytes(connection, buffer->base, (size_t)count);
    } else if (count == UV_EOF) {
        connection->has_received_eof = true;
        connection->is_reading = false;
    } else if (count < 0) {
        connection_close(connection);
    }
    mark_pending(connection);
}

static void set_reading(struct connection *connection, bool is_reading)
{
    if (is_reading == connection->is_reading || connection->state >= CONNECTION_CLOSING)
        return;
    connection->is_reading = is_reading;
    if (!is_reading)
        uv_read_stop(&connection->stream);
    else if (uv_read_start(&connection->stream, on_allocate, on_read) != 0)
        connection_close(connection);
}

static void on_written(uv_write_t *write, int status)
{
    struct connection *connection = write->handle->data;

    connection->output.is_writing = false;
    record_progress(connection);
    if (status != 0)
        connection_close(connection);
    mark_pending(connection);
}

static void flush_output(struct connection *connection)
{
    bool was_writing = connection->output.is_writing;

    if (!write_buffer_flush(&connection->output, &connection->stream, connection->tls, on_written))
        connection_close(connection);
    if (connection->output.is_writing && !was_writing)
        record_progress(connection);
}

static void charge_output(struct connection *connection)
{
    size_t cost = write_buffer_get_cost(&connection->output);

    connection->set->budget.used += cost - connection->output_cost;
    connection->output_cost = cost;
}

static void shutdown_connection(struct connection *connection)
{
    if (connection->tls) {
        tls_shutdown(connection->tls);
        flush_output(connection);
    }
    if (connection->state != CONNECTION_ENDING)
        return;
    connection->state = CONNECTION_LINGERING;
    record_progress(connection);
    if (uv_shutdown(&connection->shutdown, &connection->stream, nullptr) != 0)
        connection_close(connection);
}

static void destroy_connection(struct connection *connection)
{
    struct connection_set *set = connection->set;

    if (connection->session)
        set->protocol.close(connection->session);
    SSL_free(connection->tls);
    *(connection->previous ? &connection->previous->next : &set->newest) = connection->next;
    if (connection->next)
        connection->next->previous = connection->previous;
    set->count--;
    set->excess_count -= connection->exceeds_connection_limit;
    set->last_close_time_ms = uv_now(connection->handle.loop);
    free(connection);
}

static void process_closed(struct connection *connection)
{
    if (connection->session)
        connection->set->protocol.resume(connection->session);
    message_reader_discard(&connection->reader);
    buffer_free(&connection->backlog);
    write_buffer_free(&connection->output);
    charge_output(connection);
    if (connection->message_count == 0 && !connection->is_pending)
        destroy_connection(connection);
}

/* EOF alone may be a half-close, after which the peer still reads replies. A TLS peer announces
 * that with close_notify. */
static bool has_peer_disconnected(const struct connection *connection)
{
    if (!connection->tls)
        return is_socket_hung_up(&connection->handle);
    return connection->has_received_eof && connection->backlog.size == 0 &&
           !(SSL_get_shutdown(connection->tls) & SSL_RECEIVED_SHUTDOWN);
}

static void process_pending(struct connection *connection)
{
    connection->is_pending = false;
    if (connection->state == CONNECTION_CLOSED) {
        process_closed(connection);
        return;
    }
    if (!connection_is_lost(connection))
        flush_output(connection);
    if (connection->state == CONNECTION_CLOSING)
        return;
    charge_output(connection);
    connection->set->protocol.resume(connection->session);

    bool is_backlog_empty = consume_backlog(connection);
    if (is_backlog_empty && connection->has_received_eof && connection->state == CONNECTION_OPEN)
        connection_end(connection);
    if (connection->has_received_eof && connection->message_count > 0 &&
        has_peer_disconnected(connection))
        connection_close(connection);
    if (connection->state != CONNECTION_OPEN)
        message_reader_discard(&connection->reader);
    if (connection->state == CONNECTION_ENDING && connection->message_count == 0 &&
        write_buffer_get_unsent_bytes(&connection->output) == 0 && !connection->output.is_writing)
        shutdown_connection(connection);
    if (connection->state == CONNECTION_LINGERING &&
        (connection->has_received_eof || connection->set->is_stopping))
        connection_close(connection);
    set_reading(connection, is_backlog_empty && !connection->has_received_eof);
}

void connection_set_process_pending(struct connection_set *set)
{
    while (set->first_pending) {
        struct connection *connection = set->first_pending;

        set->first_pending = connection->next_pending;
        process_pending(connection);
    }
}

void connection_set_for_each(struct connection_set *set,
                             void (*visit)(struct connection *connection))
{
    for (struct connection *connection = set->newest; connection; connection = connection->next)
        visit(connection);
}

void connection_check_timeouts(struct connection *connection)
{
    uint64_t now = uv_now(connection->handle.loop);
    uint64_t idle_seconds = (now - connection->last_progress_ms) / 1000;
    bool is_stalled = idle_seconds >= connection->set->limits.stall_timeout_seconds;

    if ((connection->state == CONNECTION_LINGERING && idle_seconds >= LINGER_TIMEOUT_SECONDS) ||
        (connection->state < CONNECTION_CLOSING && connection->message_count > 0 &&
         has_peer_disconnected(connection)))
        connection_close(connection);
    if (connection_is_lost(connection))
        return;
    if (connection->is_authenticated &&
        !connection->set->protocol.is_authorized(connection->session)) {
        connection->is_authenticated = false;
        connection->unauthenticated_since_ms = now;
    }
    if ((!connection->is_authenticated || connection->exceeds_connection_limit) &&
        now - connection->unauthenticated_since_ms >= UNAUTHENTICATED_TIMEOUT_MS)
        abort_connection(connection, connection->exceeds_connection_limit
                                         ? "too many connections"
                                         : "authentication timed out");
    else if (is_stalled && connection->output.is_writing)
        abort_connection(connection, "timed out writing a reply");
    else if (is_stalled && connection->state == CONNECTION_OPEN &&
             !message_reader_is_idle(&connection->reader))
        abort_connection(connection, "timed out in the middle of a message");
}

/* Unauthenticated peers must not be able to exhaust the connection limit. */
static bool evict_oldest_unauthenticated(struct connection_set *set)
{
    struct connection *oldest = nullptr;

    for (struct connection *connection = set->newest; connection; connection = connection->next)
        if (!connection->is_authenticated && connection->state < CONNECTION_CLOSING &&
            !connection->exceeds_connection_limit)
            oldest = connection;
    if (oldest)
        connection_close(oldest);
    return oldest;
}

static void add_to_set(struct connection_set *set, struct connection *connection)
{
    connection->exceeds_connection_limit =
        set->count - set->excess_count >= set->limits.connection_count_max &&
        !evict_oldest_unauthenticated(set);
    connection->set = set;
    connection->next = set->newest;
    if (connection->next)
        connection->next->previous = connection;
    set->newest = connection;
    set->count++;
    set->excess_count += connection->exceeds_connection_limit;
}

static bool open_connection(struct connection *connection, uv_stream_t *listener,
                            SSL_CTX *tls_context)
{
    struct connection_set *set = connection->set;

    if (uv_accept(listener, &connection->stream) != 0 ||
        (connection->exceeds_connection_limit && set->excess_count > EXCESS_CONNECTIONS_MAX))
        return false;
    format_peer_name(&connection->handle, connection->peer_name, sizeof connection->peer_name);
    if (listener->type == UV_TCP) {
        uv_tcp_nodelay(&connection->tcp, true);
        uv_tcp_keepalive(&connection->tcp, true, 60);
        connection->tls = tls_accept(tls_context);
        if (!connection->tls)
            return false;
    } else {
        connection_mark_authenticated(connection);
    }
    connection->session = set->protocol.open(set->protocol_context, connection);
    return connection->session;
}

bool connection_set_accept(struct connection_set *set, uv_stream_t *listener, SSL_CTX *tls_context)
{
    struct connection *connection = calloc(1, sizeof *connection);

    if (!connection)
        return false;
    if (listener->type == UV_TCP)
        uv_tcp_init(listener->loop, &connection->tcp);
    else
        uv_pipe_init(listener->loop, &connection->pipe, false);
    connection->handle.data = connection;
    connection->unauthenticated_since_ms = connection->last_progress_ms = uv_now(listener->loop);
    message_reader_init(&connection->reader, UNAUTHENTICATED_MESSAGE_BYTES_MAX, &set->budget,
                        set->hash_pool);
    add_to_set(set, connection);
    if (open_connection(connection, listener, tls_context))
        set_reading(connection, true);
    else
        connection_close(connection);
    return true;
}
