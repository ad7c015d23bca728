#include "client/lib/connection.h"

#include "client/lib/fault.h"
#include "client/lib/local.h"
#include "client/lib/value.h"
#include "schema/socket_path.h"
#include "schema/version.h"

constexpr size_t IOVECS_MAX = 256;

enum reply_item {
    REPLY_TYPE,
    REPLY_MSGID,
    REPLY_ERROR,
    REPLY_RESULT,
};

/* Advances `unsent` by `written_size` bytes, skipping requests that have a `build_error`. */
static void advance_unsent(struct connection *connection, size_t written_size)
{
    connection->sent_bytes += written_size;
    while (connection->unsent && (connection->unsent->build_error ||
                                  connection->sent_bytes >= connection->unsent->size)) {
        connection->sent_bytes -= connection->unsent->build_error ? 0 : connection->unsent->size;
        connection->unsent = connection->unsent->next;
    }
}

/* Returns whether any bytes were written. A write error is ignored here and detected by the next
 * read, because the daemon may have sent an error reply before it closed the connection. */
static bool write_unsent(struct connection *connection)
{
    struct iovec iovecs[IOVECS_MAX];
    size_t count = 0;

    for (const struct pairscore_request *request = connection->unsent;
         request && count < IOVECS_MAX; request = request->next)
        if (!request->build_error)
            count += request_fill_iovecs(request, count ? 0 : connection->sent_bytes,
                                         iovecs + count, IOVECS_MAX - count);
    ssize_t written_size = count ? stream_write(&connection->stream, iovecs, count) : 0;
    if (written_size > 0)
        advance_unsent(connection, (size_t)written_size);
    return written_size > 0;
}

void connection_flush(struct connection *connection)
{
    while (connection->stream.fd >= 0 && write_unsent(connection))
        continue;
    connection->stream.poll_events = 0;
}

/* Reads into the empty `read_buffer`, and writes unsent requests while it waits. */
static bool fill_read_buffer(struct connection *connection, const char *endpoint_name,
                             int timeout_ms, struct pairscore_error *error)
{
    for (;;) {
        bool has_written = write_unsent(connection);
        ssize_t size = stream_read(&connection->stream, connection->read_buffer,
                                   sizeof connection->read_buffer);
        if (size < 0)
            return fault(error, "unavailable", "the daemon of %s closed the connection",
                         endpoint_name);
        connection->read_start = 0;
        connection->read_end = (size_t)size;
        if (size > 0)
            return true;
        if (!(has_written && connection->unsent) && !stream_wait(&connection->stream, timeout_ms))
            return fault(error, "timeout", "the daemon of %s did not respond within %.3g seconds",
                         endpoint_name, timeout_ms / 1000.0);
    }
}

static bool fault_protocol_mismatch(const char *endpoint_name, struct pairscore_error *error)
{
    return fault(error, "internal",
                 "the reply from %s does not conform to pairscore protocol version %d",
                 endpoint_name, PROTOCOL_VERSION);
}

static bool read_message(struct connection *connection, const char *endpoint_name, int timeout_ms,
                         struct pairscore_error *error)
{
    enum frame_event event = FRAME_INCOMPLETE;

    frame_init(&connection->frame, (struct frame_limits){UINT64_MAX, INT32_MAX, 0});
    while (event == FRAME_INCOMPLETE) {
        if (connection->read_start == connection->read_end &&
            !fill_read_buffer(connection, endpoint_name, timeout_ms, error))
            return false;
        const char *bytes = connection->read_buffer + connection->read_start;
        size_t size = connection->read_end - connection->read_start;
        event = frame_scan(&connection->frame, bytes, size, &size);
        connection->read_start += size;
        if (msgpack_sbuffer_write(&connection->message, bytes, size) != 0)
            return fault_out_of_memory(error);
    }
    return event == FRAME_COMPLETE || fault_protocol_mismatch(endpoint_name, error);
}

static void store_error_reply(struct connection *connection, struct pairscore_value *reply,
                              struct pairscore_error *error)
{
    const struct pairscore_value *error_value = pairscore_at(reply, REPLY_ERROR);

    fault_set(error, pairscore_text(pairscore_at(error_value, 0)), "%s",
              pairscore_text(pairscore_at(error_value, 1)));
    error->details = pairscore_at(error_value, 2);
    if (pairscore_bool(pairscore_get(error->details, "retry")))
        error->fault = PAIRSCORE_FAILED;
    pairscore_free(connection->last_error_reply);
    connection->last_error_reply = reply;
}

static struct pairscore_value *receive_reply(struct connection *connection,
                                             const struct pairscore_request *request,
                                             const char *endpoint_name, int timeout_ms,
                                             struct pairscore_error *error)
{
    if (!read_message(connection, endpoint_name, timeout_ms, error)) {
        connection_close(connection);
        return nullptr;
    }
    struct pairscore_value *reply = value_parse(&connection->message);
    const struct pairscore_value *error_value = pairscore_at(reply, REPLY_ERROR);
    /* The daemon may reject a message before it has received all of it, or even its msgid. */
    bool is_synchronized = pairscore_integer(pairscore_at(reply, REPLY_MSGID)) == request->msgid &&
                           connection->unsent != request;

    if (is_synchronized && !error_value && pairscore_at(reply, REPLY_RESULT)) {
        reply->object = pairscore_at(reply, REPLY_RESULT)->object;
        return reply;
    }
    if (pairscore_text(pairscore_at(error_value, 1)) && pairscore_at(error_value, 2)) {
        store_error_reply(connection, reply, error);
    } else {
        is_synchronized =
            reply ? fault_protocol_mismatch(endpoint_name, error) : fault_out_of_memory(error);
        pairscore_free(reply);
    }
    if (!is_synchronized)
        connection_close(connection);
    return nullptr;
}

struct pairscore_value *connection_receive(struct connection *connection,
                                           const struct pairscore_request *request,
                                           const struct endpoint *endpoint,
                                           struct pairscore_error *error)
{
    return receive_reply(connection, request, endpoint->name, endpoint->timeout_ms, error);
}

/* Frees `request`. */
static struct pairscore_value *call_without_retry(struct connection *connection,
                                                  const struct endpoint *endpoint,
                                                  struct pairscore_request *request,
                                                  struct pairscore_error *error)
{
    struct pairscore_value *result = nullptr;

    if (request)
        request_finish(request, 1);
    connection->unsent = request;
    if (request && !request->build_error)
        result = receive_reply(connection, request, endpoint->name,
                               endpoint_get_connect_timeout_ms(endpoint), error);
    else
        fault_set_out_of_memory(error);
    request_free(request);
    return result;
}

static bool open_stream(struct connection *connection, const struct endpoint *endpoint,
                        bool force_launch, struct pairscore_error *error)
{
    if (endpoint->kind == ENDPOINT_LEDGER)
        return local_open(&connection->stream, endpoint, force_launch, error);
    if (endpoint->kind == ENDPOINT_SOCKET) {
        connection->stream.fd = socket_path_connect(endpoint->path);
        return connection->stream.fd >= 0 ||
               fault(error, "unavailable", "cannot reach %s: %m; check that pairscored is running",
                     endpoint->name);
    }
    if (!stream_open_tls(&connection->stream, endpoint, error))
        return false;
    struct pairscore_request *request = pairscore_request("auth");
    pairscore_put_text(request, "token", endpoint->token);
    struct pairscore_value *identity = call_without_retry(connection, endpoint, request, error);
    bool is_authenticated = identity != nullptr;
    pairscore_free(identity);
    return is_authenticated;
}

bool connection_open(struct connection *connection, const struct endpoint *endpoint,
                     bool force_launch, struct pairscore_error *error)
{
    struct pairscore_value *ping =
        open_stream(connection, endpoint, force_launch, error)
            ? call_without_retry(connection, endpoint, pairscore_request("ping"), error)
            : nullptr;
    bool is_open =
        ping && (pairscore_integer(pairscore_get(ping, "protocol")) == PROTOCOL_VERSION ||
                 fault_protocol_mismatch(endpoint->name, error));
    int64_t limit = pairscore_integer(pairscore_get(ping, "message_bytes_max"));

    /* The length of a MessagePack bin is at most UINT32_MAX. */
    if (is_open)
        connection->message_bytes_max = limit < UINT32_MAX ? (uint64_t)limit : UINT32_MAX;
    else
        connection_close(connection);
    pairscore_free(ping);
    return is_open;
}

void connection_checkpoint(struct connection *connection, const struct endpoint *endpoint)
{
    struct pairscore_error ignored_error;

    if (connection->stream.fd < 0)
        return;
    struct pairscore_request *request = pairscore_request("checkpoint");
    pairscore_put_bool(request, "passive", true);
    pairscore_free(call_without_retry(connection, endpoint, request, &ignored_error));
}

void connection_close(struct connection *connection)
{
    stream_close(&connection->stream);
    free(msgpack_sbuffer_release(&connection->message));
    connection->unsent = nullptr;
    connection->sent_bytes = connection->read_start = connection->read_end = 0;
}
