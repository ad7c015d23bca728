#include "daemon/net/msgpack_rpc.h"

#include "daemon/base/log.h"
#include "daemon/net/envelope.h"
#include "daemon/rpc/dispatch.h"

struct msgpack_session {
    struct session session;
    struct connection *connection;
    bool has_ended; /* The last reply has been queued. */
};

struct msgpack_request {
    struct request request;
    struct message *message;
    uint32_t msgid;
    struct buffer reply; /* Not empty if it was encoded on a pool thread. */
    bool ends_connection;
};

static struct msgpack_session *get_msgpack_session(const struct session *session)
{
    return CONTAINER_OF(session, struct msgpack_session, session);
}

static struct msgpack_request *get_msgpack_request(const struct request *request)
{
    return CONTAINER_OF(request, struct msgpack_request, request);
}

static void set_message_error(struct failure *failure, enum message_status status,
                              const struct connection_limits *limits)
{
    struct error *error = &failure->error;

    failure->is_retryable =
        status == MESSAGE_BUDGET_EXHAUSTED || status == MESSAGE_TOO_MANY_CONNECTIONS;
    switch (status) {
    case MESSAGE_COMPLETE:
        break;
    case MESSAGE_BUDGET_EXHAUSTED:
        error_set(error, ERROR_TOO_LARGE,
                  "the request buffer limit is reached (--max-buffered is %s bytes); retry, or "
                  "split the request with `part` and `merge`",
                  format_count(limits->buffered_bytes_max).text);
        break;
    case MESSAGE_EXCEEDS_BUDGET:
        error_set(error, ERROR_TOO_LARGE,
                  "the message needs more than the buffer limit of %s bytes; send it in parts, or "
                  "raise --max-buffered",
                  format_count(limits->buffered_bytes_max).text);
        break;
    case MESSAGE_MALFORMED:
        error_set(error, ERROR_BAD_REQUEST,
                  "the message is not valid MessagePack; send [0, msgid, method, [params]]");
        break;
    case MESSAGE_TOO_LONG:
        error_set(error, ERROR_TOO_LARGE,
                  "the message exceeds the limit of %s bytes; send it in parts, or raise "
                  "--max-message",
                  format_count(limits->message_bytes_max).text);
        break;
    case MESSAGE_TOO_DEEP:
        error_set(error, ERROR_TOO_LARGE,
                  "the message exceeds the nesting limit of %d; send arrays as {type, shape, data}",
                  MESSAGE_DEPTH_MAX);
        break;
    case MESSAGE_TOO_MANY_ELEMENTS:
        error_set(error, ERROR_TOO_LARGE,
                  "the message exceeds the limit of %s elements; send arrays as {type, shape, "
                  "data}, or in parts",
                  format_count(MESSAGE_ELEMENTS_MAX).text);
        break;
    case MESSAGE_TOO_MANY_CONNECTIONS:
        error_set(error, ERROR_TOO_LARGE,
                  "the limit of %zu connections is reached; reconnect later, or raise "
                  "--max-connections",
                  limits->connection_count_max);
        break;
    }
}

/* Fails the call if the message is not a complete, well-formed request. */
static void check_message(struct msgpack_request *self, enum envelope_type type,
                          const struct connection *connection)
{
    struct failure *failure = &self->request.call.failure;
    enum message_status status = self->message->status;

    self->ends_connection = message_status_is_fatal(status);
    if (status == MESSAGE_TOO_LONG && !connection->is_authenticated) {
        if (request_check_token(&self->request))
            error_set(&failure->error, ERROR_TOO_LARGE,
                      "before auth, a message may have at most %zu bytes; send only the token",
                      UNAUTHENTICATED_MESSAGE_BYTES_MAX);
    } else if (status != MESSAGE_COMPLETE) {
        set_message_error(failure, status, &connection->set->limits);
    } else if (type != ENVELOPE_REQUEST) {
        self->ends_connection = true;
        error_set(&failure->error, ERROR_BAD_REQUEST,
                  "the message is not a MessagePack-RPC request; send [0, msgid, method, "
                  "[params]]");
    }
}

static enum transport_state get_transport_state(const struct session *session)
{
    const struct msgpack_session *self = get_msgpack_session(session);

    if (self->has_ended || connection_is_lost(self->connection))
        return TRANSPORT_CLOSED;
    return connection_is_congested(self->connection) ? TRANSPORT_CONGESTED : TRANSPORT_READY;
}

static bool parse_params(struct request *request, msgpack_object *params)
{
    msgpack_object message;

    if (!message_unpack(get_msgpack_request(request)->message, &request->zone, &message))
        return call_fail_out_of_memory(&request->call);
    return envelope_get_params(&message, params) ||
           call_fail(&request->call, ERROR_BAD_REQUEST,
                     "params must be a list of one map: [0, msgid, method, [{...}]]");
}

static void pack_reply(const struct msgpack_request *self, struct buffer *output)
{
    const struct request *request = &self->request;
    const struct error *error = &request->call.failure.error;
    msgpack_packer packer = buffer_make_packer(output);

    envelope_begin_reply(&packer, self->msgid);
    if (call_has_failed(&request->call)) {
        msgpack_pack_array(&packer, 3);
        pack_string(&packer, error_code_get_name(error->code));
        pack_string(&packer, error->message);
        request_encode_error_details(request, &packer);
        msgpack_pack_nil(&packer);
    } else {
        msgpack_pack_nil(&packer);
        request_encode_result(request, &packer);
    }
}

/* Appends the reply, or an error reply if memory runs out. */
static void append_reply(struct msgpack_request *self, struct buffer *output)
{
    size_t original_size = output->size;

    if (output->has_failed)
        return;
    pack_reply(self, output);
    if (!output->has_failed)
        return;
    output->size = original_size;
    output->has_failed = false;
    error_set(&self->request.call.failure.error, ERROR_TOO_LARGE,
              "not enough memory for the reply; request less data in one call");
    pack_reply(self, output);
}

static void encode_reply(struct request *request)
{
    struct msgpack_request *self = get_msgpack_request(request);

    append_reply(self, &self->reply);
}

static void send_reply(struct msgpack_request *self, struct connection *connection)
{
    struct buffer *output = connection_get_output(connection), *reply = &self->reply;
    const struct connection_set *set = connection->set;

    /* A read can be repeated, so its large reply is dropped while the budget is exceeded. */
    if (reply->size > UNBUDGETED_BYTES_MAX && set->budget.used > set->budget.max &&
        self->request.handler->read) {
        buffer_free(reply);
        set_message_error(&self->request.call.failure, MESSAGE_BUDGET_EXHAUSTED, &set->limits);
    }

    if (reply->size == 0 && !reply->has_failed) {
        append_reply(self, output);
    } else if (output->size == 0) { /* The reply may be large, so move it instead of copying. */
        buffer_free(output);
        *output = *reply;
        *reply = (struct buffer){};
    } else {
        buffer_append(output, reply->bytes, reply->size);
        output->has_failed |= reply->has_failed;
    }
}

static void free_request(struct msgpack_request *self, struct connection *connection)
{
    struct message *message = self->message;

    buffer_free(&self->reply);
    request_destroy(&self->request);
    free(self);
    connection_release_message(connection, message);
}

static void on_done(struct request *request)
{
    struct msgpack_request *self = get_msgpack_request(request);
    struct msgpack_session *session = get_msgpack_session(request_get_session(request));
    struct connection *connection = session->connection;
    const struct error *error = &request->call.failure.error;

    if (get_transport_state(&session->session) != TRANSPORT_CLOSED) {
        send_reply(self, connection);
        if (caller_has_access(&session->session.caller))
            connection_mark_authenticated(connection);
        if (self->ends_connection || error->code == ERROR_UNAUTHORIZED) {
            log_event("closing the connection of %s: %s", connection->peer_name, error->message);
            session->has_ended = true;
            connection_end(connection);
        }
    }
    free_request(self, connection);
}

static void receive_message(void *context, struct message *message)
{
    struct msgpack_session *self = context;
    struct session *session = &self->session;
    struct msgpack_request *incoming = calloc(1, sizeof *incoming);

    if (!incoming || !request_init(&incoming->request, session->dispatcher->service,
                                   &session->caller, message->payloads)) {
        free(incoming);
        connection_release_message(self->connection, message);
        connection_end(self->connection);
        return;
    }
    struct slice bytes = {message->bytes.bytes, message->bytes.size};
    struct envelope envelope = envelope_read(bytes, &incoming->request.zone);

    incoming->message = message;
    if (envelope.type == ENVELOPE_NOTIFICATION && !message_status_is_fatal(message->status)) {
        free_request(incoming, self->connection);
        return;
    }
    incoming->msgid = envelope.msgid;
    incoming->request.method_name = envelope.method;
    incoming->request.wire_bytes = message->wire_bytes;
    check_message(incoming, envelope.type, self->connection);
    dispatch(session, &incoming->request);
}

static void *open_session(void *dispatcher, struct connection *connection)
{
    static const struct transport transport = {
        .get_state = get_transport_state,
        .parse_params = parse_params,
        .encode_reply = encode_reply,
        .on_done = on_done,
    };
    struct msgpack_session *self = malloc(sizeof *self);

    if (!self)
        return nullptr;
    *self = (struct msgpack_session){
        .session = {.dispatcher = dispatcher, .transport = &transport},
        .connection = connection,
    };
    if (connection->is_authenticated) /* By the permissions of the Unix socket. */
        self->session.caller =
            (struct caller){.name = slice_from_string(connection->peer_name), .role = ROLE_ADMIN};
    return self;
}

static void resume_session(void *context)
{
    session_advance(&((struct msgpack_session *)context)->session);
}

static bool is_authorized(void *context)
{
    return caller_has_access(&((struct msgpack_session *)context)->session.caller);
}

static void close_session(void *context)
{
    caller_close(&((struct msgpack_session *)context)->session.caller);
    free(context);
}

const struct protocol msgpack_rpc_protocol = {
    .open = open_session,
    .receive = receive_message,
    .resume = resume_session,
    .is_authorized = is_authorized,
    .close = close_session,
};
