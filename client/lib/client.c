#include "client/lib/client.h"

#include <time.h>
#include <unistd.h>

#include "client/lib/connection.h"
#include "client/lib/fault.h"
#include "schema/version.h"

constexpr int BACKOFF_INITIAL_MS = 10;
constexpr int BACKOFF_MAX_MS = 1000;
constexpr int RECONNECT_TIMEOUT_MS = 3000; /* Long enough for a daemon to restart. */

/* Smaller requests are buffered to share a system call. A larger one is written immediately, so
 * that the daemon processes it while the caller builds the next. */
constexpr size_t FLUSH_THRESHOLD_BYTES = 16 << 10;

struct pairscore {
    struct endpoint endpoint;
    struct connection connection;
    struct pairscore_request *oldest, *newest;
    uint32_t last_msgid;
    pid_t owner_pid; /* The process that called pairscore_connect. */
    bool has_written;

    /* Aborted requests, all older than `oldest`, and the error that pairscore_receive returns for
     * each. */
    size_t aborted_count;
    struct pairscore_error abort_error;
};

const char *pairscore_version(void)
{
    return RELEASE_VERSION;
}

static bool is_overloaded(const struct pairscore_error *error)
{
    return pairscore_bool(pairscore_get(error->details, "retry"));
}

/* Sleeps with exponential backoff and adds the delay to *waited_ms. Returns false if `error` is not
 * retryable or *waited_ms has reached the retry timeout. */
static bool wait_before_retry(const struct pairscore *client, const struct pairscore_error *error,
                              int64_t *waited_ms)
{
    int64_t retry_timeout_ms = is_overloaded(error)                   ? client->endpoint.timeout_ms
                               : fault_has_code(error, "unavailable") ? RECONNECT_TIMEOUT_MS
                                                                      : 0;
    int64_t delay_ms =
        *waited_ms < BACKOFF_MAX_MS ? *waited_ms + BACKOFF_INITIAL_MS : BACKOFF_MAX_MS;

    if (*waited_ms >= retry_timeout_ms || *waited_ms >= client->endpoint.timeout_ms)
        return false;
    nanosleep(&(struct timespec){delay_ms / 1000, delay_ms % 1000 * 1000000}, nullptr);
    *waited_ms += delay_ms;
    return true;
}

struct pairscore *client_connect(const struct pairscore_options *options, bool is_writer,
                                 struct pairscore_error *error)
{
    struct pairscore *client = calloc(1, sizeof *client);
    int64_t waited_ms = 0;

    if (!client) {
        fault_set_out_of_memory(error);
        return nullptr;
    }
    client->connection.stream.fd = -1;
    bool should_try = endpoint_resolve(&client->endpoint,
                                       options ? options : &(struct pairscore_options){}, error);
    client->endpoint.is_writer = is_writer;
    while (should_try) {
        if (connection_open(&client->connection, &client->endpoint, waited_ms > 0, error)) {
            /* If the ledger is moved, a reconnection must not create a new one. */
            client->endpoint.must_exist = true;
            client->owner_pid = getpid();
            return client;
        }
        should_try = (client->endpoint.kind == ENDPOINT_LEDGER || is_overloaded(error)) &&
                     wait_before_retry(client, error, &waited_ms);
    }
    error->details = nullptr;
    pairscore_close(client);
    return nullptr;
}

struct pairscore *pairscore_connect(const struct pairscore_options *options,
                                    struct pairscore_error *error)
{
    return client_connect(options, false, error);
}

static void remove_oldest(struct pairscore *client)
{
    struct pairscore_request *request = client->oldest;

    client->oldest = request->next;
    request_free(request);
}

static void abort_pending_requests(struct pairscore *client, const struct pairscore_error *cause)
{
    connection_close(&client->connection);
    client->abort_error = *cause;
    for (; client->oldest; client->aborted_count++)
        remove_oldest(client);
}

/* The user is unaware of the daemon and its WAL, and may copy the database file next. */
static void checkpoint_on_close(struct pairscore *client)
{
    struct pairscore_error ignored_error;

    if (client->oldest) { /* Reconnect, so as not to wait for the pending replies. */
        connection_close(&client->connection);
        if (!connection_open(&client->connection, &client->endpoint, false, &ignored_error))
            return;
    }
    connection_checkpoint(&client->connection, &client->endpoint);
}

void pairscore_close(struct pairscore *client)
{
    if (!client)
        return;
    if (client->has_written && client->endpoint.kind == ENDPOINT_LEDGER &&
        client->owner_pid == getpid())
        checkpoint_on_close(client);
    connection_close(&client->connection);
    pairscore_free(client->connection.last_error_reply);
    while (client->oldest)
        remove_oldest(client);
    explicit_bzero(client->endpoint.token, sizeof client->endpoint.token);
    free(client);
}

/* A new connection resends every pending request. */
static bool ensure_connected(struct pairscore *client, bool force_launch,
                             struct pairscore_error *error)
{
    if (client->connection.stream.fd >= 0)
        return true;
    if (!connection_open(&client->connection, &client->endpoint, force_launch, error))
        return false;
    client->connection.unsent = client->oldest;
    return true;
}

/* A reader may be connected to a temporary copy of the ledger. If reconnecting fails,
 * pairscore_receive tries again and reports the error. */
static void reconnect_as_writer(struct pairscore *client)
{
    struct pairscore_error ignored_error;

    client->endpoint.is_writer = true;
    connection_close(&client->connection);
    ensure_connected(client, false, &ignored_error);
}

void pairscore_send(struct pairscore *client, struct pairscore_request *request)
{
    struct pairscore_error error;

    if (!request) {
        fault_set_out_of_memory(&error);
        abort_pending_requests(client, &error);
        client->aborted_count++;
        return;
    }
    if (request->method->writes && client->endpoint.kind == ENDPOINT_LEDGER &&
        !client->endpoint.is_writer)
        reconnect_as_writer(client);
    client->has_written |= request->method->writes;
    client->last_msgid = client->last_msgid % UINT32_MAX + 1;
    request_finish(request, client->last_msgid);
    request->is_too_large = request->size > client->connection.message_bytes_max;
    if (request->is_too_large)
        request->build_error = "send the rows in batches with `part` and `merge`";
    *(client->oldest ? &client->newest->next : &client->oldest) = request;
    client->newest = request;
    if (!client->connection.unsent && !request->build_error)
        client->connection.unsent = request;
    if (request->size >= FLUSH_THRESHOLD_BYTES)
        connection_flush(&client->connection);
}

static bool are_all_idempotent(const struct pairscore_request *first)
{
    for (const struct pairscore_request *request = first; request; request = request->next)
        if (!request->method->is_idempotent)
            return false;
    return true;
}

static void report_build_error(const struct pairscore *client, struct pairscore_error *error)
{
    const struct pairscore_request *request = client->oldest;

    if (request->is_too_large)
        fault_set(error, "too_large",
                  "the request has %s bytes, and the daemon's limit is %s bytes; %s",
                  format_count(request->size).text,
                  format_count(client->connection.message_bytes_max).text, request->build_error);
    else
        fault_set(error, "bad_request", "the request was not sent: %s", request->build_error);
}

struct pairscore_value *pairscore_receive(struct pairscore *client, struct pairscore_error *error)
{
    for (int64_t waited_ms = 0; client->aborted_count == 0;) {
        struct pairscore_value *result = nullptr;

        if (!client->oldest) {
            fault_set(error, "bad_request", "pairscore_receive was called with no pending request");
            return nullptr;
        }
        if (client->oldest->build_error) {
            report_build_error(client, error);
            remove_oldest(client);
            return nullptr;
        }
        bool is_connected = ensure_connected(client, waited_ms > 0, error);
        if (is_connected)
            result =
                connection_receive(&client->connection, client->oldest, &client->endpoint, error);
        /* An overloaded daemon did not run the oldest request, but it may have run later ones. */
        bool has_reply = result || (is_connected && error->details);
        if (has_reply &&
            (result || !is_overloaded(error) || !are_all_idempotent(client->oldest->next))) {
            remove_oldest(client);
            return result;
        }
        bool is_reply_lost = is_connected && !has_reply;
        if (has_reply && !client->oldest->next) /* Reconnecting would discard an open backup. */
            client->connection.unsent = client->oldest;
        else
            connection_close(&client->connection);
        if ((is_reply_lost && !are_all_idempotent(client->oldest)) ||
            !wait_before_retry(client, error, &waited_ms))
            abort_pending_requests(client, error);
    }
    client->aborted_count--;
    *error = client->abort_error;
    return nullptr;
}

bool client_check_idle(const struct pairscore *client, struct pairscore_error *error)
{
    return (!client->oldest && !client->aborted_count) ||
           fault(error, "bad_request",
                 "earlier requests are pending; call pairscore_receive for each of them first");
}

void client_flush(struct pairscore *client)
{
    connection_flush(&client->connection);
}

uint64_t client_get_message_bytes_max(const struct pairscore *client)
{
    return client->connection.message_bytes_max;
}

struct pairscore_value *pairscore_call(struct pairscore *client, struct pairscore_request *request,
                                       struct pairscore_error *error)
{
    if (!client_check_idle(client, error)) {
        request_free(request);
        return nullptr;
    }
    pairscore_send(client, request);
    return pairscore_receive(client, error);
}
