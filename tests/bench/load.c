/* load.c: sends `score` requests, each with a unique prediction, and times the replies.
 *
 * It shares the cores with the server, so it minimizes its own work: the request is encoded once
 * and patched for each call, and a reply is only framed and checked for an error. */
#include <arpa/inet.h>
#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <netinet/tcp.h>
#include <openssl/ssl.h>
#include <poll.h>
#include <signal.h>
#include <unistd.h>

#include "schema/frame.h"
#include "schema/socket_path.h"
#include "schema/wire.h"
#include "tests/bench/bench.h"

static const char usage[] =
    "usage: bench-load [-n ROWS] [-c CONNECTIONS] [-d IN_FLIGHT] [-s SECONDS] [-r REQUESTS] [-N]\n"
    "                  SOCKET | -a CA_FILE PORT\n"
    "Runs for SECONDS or until SIGTERM, and sends at least REQUESTS requests.\n"
    "-N stores the target once and refers to it by name.\n"
    "-a connects with TLS to PORT on 127.0.0.1, and authenticates with $PAIRSCORE_TOKEN.";

static constexpr size_t BATCH_BYTES = 1 << 18;
static constexpr size_t IN_FLIGHT_MAX = 1024;
static constexpr size_t LATENCIES_MAX = 1 << 20;
static constexpr int REPLY_TIMEOUT_MS = 120'000;
/* From this value up, a msgid is encoded as a uint32, so the offsets below are constant. */
static constexpr uint32_t FIRST_MSGID = 1 << 16;
static constexpr size_t MSGID_OFFSET = 3;
static constexpr size_t ERROR_OFFSET = 7;

static struct {
    size_t row_count, connection_count, in_flight_max, request_count_min;
    double seconds;
    bool use_stored_target;
    const char *address, *ca_file;
} options = {
    .row_count = 100,
    .connection_count = 1,
    .in_flight_max = 1,
    .request_count_min = 1,
    .seconds = 1,
};

struct connection {
    int socket;
    SSL *tls;
    char *batch; /* Consecutive copies of `request`. */
    size_t sent_bytes, batch_size;
    uint32_t request_count, reply_count;
    double request_times[IN_FLIGHT_MAX];
    char replies[BATCH_BYTES];
    size_t received_bytes;
};

enum direction {
    RECEIVE,
    SEND
};

static msgpack_sbuffer request;
static size_t total_request_count, total_reply_count;
static double latencies[LATENCIES_MAX];
static double unique_value; /* The first value of the latest request's prediction. */
static volatile sig_atomic_t is_stopping;

static void on_sigterm(int)
{
    is_stopping = true;
}

/* Returns the number of bytes transferred, which is 0 if the socket is not ready. */
static size_t transfer_bytes(struct connection *connection, enum direction direction, char *bytes,
                             size_t size)
{
    int chunk_size = size < 1 << 30 ? (int)size : 1 << 30;
    SSL *tls = connection->tls;
    ssize_t transferred;

    if (tls) {
        transferred = direction == SEND ? SSL_write(tls, bytes, chunk_size)
                                        : SSL_read(tls, bytes, chunk_size);
        int error = SSL_get_error(tls, (int)transferred);
        if (error == SSL_ERROR_WANT_READ || error == SSL_ERROR_WANT_WRITE)
            return 0;
    } else {
        transferred = direction == SEND ? write(connection->socket, bytes, chunk_size)
                                        : read(connection->socket, bytes, chunk_size);
        if (transferred < 0 && errno == EAGAIN)
            return 0;
    }
    if (transferred <= 0)
        errx(1, "the server closed the connection");
    return (size_t)transferred;
}

/* Returns the size of the first reply in `bytes`, or 0 if it is incomplete. Exits if the reply is
 * an error. */
static size_t check_reply(const char *bytes, size_t size)
{
    struct frame frame;
    msgpack_unpacked reply = {};
    size_t consumed;

    frame_init(&frame, (struct frame_limits){BATCH_BYTES, BATCH_BYTES, 0});
    enum frame_event event = frame_scan(&frame, bytes, size, &consumed);
    if (event == FRAME_INCOMPLETE)
        return 0;
    if (event == FRAME_COMPLETE && consumed > ERROR_OFFSET && bytes[ERROR_OFFSET] == '\xc0')
        return consumed;
    if (event == FRAME_COMPLETE && msgpack_unpack_next(&reply, bytes, size, &(size_t){}) > 0)
        msgpack_object_print(stderr, reply.data);
    errx(1, "the request failed");
}

static msgpack_packer begin_request(msgpack_sbuffer *buffer, const char *method,
                                    size_t parameter_count)
{
    msgpack_packer packer = {buffer, msgpack_sbuffer_write};

    msgpack_pack_array(&packer, 4);
    msgpack_pack_int(&packer, 0);
    msgpack_pack_int(&packer, FIRST_MSGID);
    pack_string(&packer, method);
    msgpack_pack_array(&packer, 1);
    msgpack_pack_map(&packer, parameter_count);
    return packer;
}

/* Uses string keys, which the peer service requires. The values come last, where fill_batch patches
 * them. */
static void pack_vector(msgpack_packer *packer, const char *key, const double *values)
{
    pack_string(packer, key);
    msgpack_pack_map(packer, 3);
    pack_string(packer, "type");
    pack_string(packer, "<f8");
    pack_string(packer, "shape");
    pack_shape(packer, &(struct shape){1, {(int64_t)options.row_count}});
    pack_string(packer, "data");
    pack_bytes(packer, (struct slice){(const char *)values, options.row_count * sizeof *values});
}

/* Sends the request in `buffer`, frees it, and waits for the reply. The socket must be blocking. */
static void call_blocking(struct connection *connection, msgpack_sbuffer *buffer)
{
    size_t sent = 0, received = 0;

    while (sent < buffer->size)
        sent += transfer_bytes(connection, SEND, buffer->data + sent, buffer->size - sent);
    while (!check_reply(connection->replies, received))
        received += transfer_bytes(connection, RECEIVE, connection->replies + received,
                                   BATCH_BYTES - received);
    msgpack_sbuffer_destroy(buffer);
}

static void connect_tls(struct connection *connection)
{
    struct sockaddr_in address = {.sin_family = AF_INET,
                                  .sin_port = htons(strtoul(options.address, nullptr, 10)),
                                  .sin_addr = {htonl(INADDR_LOOPBACK)}};
    SSL_CTX *context = SSL_CTX_new(TLS_client_method());
    msgpack_sbuffer buffer = {};

    connection->socket = socket(AF_INET, SOCK_STREAM, 0);
    if (connection->socket < 0 ||
        connect(connection->socket, (struct sockaddr *)&address, sizeof address) != 0)
        err(1, "port %s", options.address);
    setsockopt(connection->socket, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    SSL_CTX_load_verify_file(context, options.ca_file);
    SSL_CTX_set_verify(context, SSL_VERIFY_PEER, nullptr);
    connection->tls = SSL_new(context);
    SSL_CTX_free(context);
    SSL_set1_host(connection->tls, "localhost");
    SSL_set_fd(connection->tls, connection->socket);
    if (SSL_connect(connection->tls) != 1)
        errx(1, "the TLS handshake failed");

    msgpack_packer packer = begin_request(&buffer, "auth", 1);
    pack_string(&packer, "token");
    pack_string(&packer, getenv("PAIRSCORE_TOKEN"));
    call_blocking(connection, &buffer);
}

static void connect_to_server(struct connection *connection)
{
    if (options.ca_file)
        connect_tls(connection);
    else if ((connection->socket = socket_path_connect(options.address)) < 0)
        err(1, "%s", options.address);
}

static void encode_request(struct connection *connection)
{
    double *target = make_random_values(options.row_count);
    double *prediction = make_random_values(options.row_count);
    msgpack_packer packer = begin_request(&request, "score", 2);

    if (options.use_stored_target) {
        struct short_string name = format_count(options.row_count);
        msgpack_sbuffer buffer = {};
        msgpack_packer put_packer = begin_request(&buffer, "array.put", 2);
        pack_string(&put_packer, "name");
        pack_string(&put_packer, name.text);
        pack_vector(&put_packer, "array", target);
        call_blocking(connection, &buffer);

        pack_string(&packer, "target");
        msgpack_pack_map(&packer, 1);
        pack_string(&packer, "ref");
        pack_string(&packer, name.text);
    } else {
        pack_vector(&packer, "target", target);
    }
    pack_vector(&packer, "prediction", prediction);
    free(prediction);
    free(target);
}

/* The number of requests in a full batch. */
static size_t get_batch_capacity(void)
{
    return BATCH_BYTES / request.size + 1;
}

static bool can_send_request(const struct connection *connection)
{
    return connection->request_count - connection->reply_count < options.in_flight_max;
}

static void fill_batch(struct connection *connection)
{
    double time = get_monotonic_seconds();

    connection->sent_bytes = connection->batch_size = 0;
    for (size_t i = 0; i < get_batch_capacity() && can_send_request(connection);
         i++, total_request_count++) {
        char *copy = connection->batch + connection->batch_size;
        uint32_t msgid = htonl(FIRST_MSGID + connection->request_count);
        unique_value = nextafter(unique_value, 1);
        memcpy(copy + MSGID_OFFSET, &msgid, sizeof msgid);
        memcpy(copy + request.size - options.row_count * sizeof unique_value, &unique_value,
               sizeof unique_value);
        connection->request_times[connection->request_count++ % IN_FLIGHT_MAX] = time;
        connection->batch_size += request.size;
    }
}

/* Returns true if the socket's send buffer is full. */
static bool send_requests(struct connection *connection, bool is_sending)
{
    for (;;) {
        if (connection->sent_bytes == connection->batch_size) {
            if (!is_sending || !can_send_request(connection))
                return false;
            fill_batch(connection);
        }
        connection->sent_bytes +=
            transfer_bytes(connection, SEND, connection->batch + connection->sent_bytes,
                           connection->batch_size - connection->sent_bytes);
        if (connection->sent_bytes < connection->batch_size)
            return true;
    }
}

static void receive_replies(struct connection *connection)
{
    char *replies = connection->replies;
    size_t offset = 0;

    connection->received_bytes +=
        transfer_bytes(connection, RECEIVE, replies + connection->received_bytes,
                       BATCH_BYTES - connection->received_bytes);
    double time = get_monotonic_seconds();
    for (size_t size; (size = check_reply(replies + offset, connection->received_bytes - offset));
         offset += size) {
        uint32_t msgid;
        memcpy(&msgid, replies + offset + MSGID_OFFSET, sizeof msgid);
        latencies[total_reply_count++ % LATENCIES_MAX] =
            time - connection->request_times[(ntohl(msgid) - FIRST_MSGID) % IN_FLIGHT_MAX];
        connection->reply_count++;
    }
    connection->received_bytes -= offset;
    memmove(replies, replies + offset, connection->received_bytes);
}

/* Returns the elapsed seconds. */
static double run_load(struct connection *connections, size_t connection_count)
{
    struct pollfd *polls = allocate_array(connection_count, sizeof *polls);
    double start = get_monotonic_seconds();

    for (;;) {
        bool is_sending = total_request_count < options.request_count_min ||
                          (!is_stopping && get_monotonic_seconds() - start < options.seconds);
        if (!is_sending && total_reply_count == total_request_count)
            break;
        for (size_t i = 0; i < connection_count; i++) {
            bool is_full = send_requests(&connections[i], is_sending);
            polls[i] =
                (struct pollfd){connections[i].socket, is_full ? POLLIN | POLLOUT : POLLIN, 0};
        }
        if (poll(polls, connection_count, REPLY_TIMEOUT_MS) == 0)
            errx(1, "no reply from the server within %d ms", REPLY_TIMEOUT_MS);
        for (size_t i = 0; i < connection_count; i++)
            if (polls[i].revents & ~POLLOUT)
                receive_replies(&connections[i]);
    }
    free(polls);
    return get_monotonic_seconds() - start;
}

static void parse_options(int argc, char **argv)
{
    for (int option; (option = getopt(argc, argv, "n:c:d:s:r:Na:")) != -1;) {
        size_t *count = option == 'n'   ? &options.row_count
                        : option == 'c' ? &options.connection_count
                        : option == 'd' ? &options.in_flight_max
                        : option == 'r' ? &options.request_count_min
                                        : nullptr;
        if (count)
            *count = strtoul(optarg, nullptr, 10);
        else if (option == 's')
            options.seconds = strtod(optarg, nullptr);
        else if (option == 'N')
            options.use_stored_target = true;
        else if (option == 'a')
            options.ca_file = optarg;
        else
            errx(2, "%s", usage);
    }
    if (optind + 1 != argc || !options.row_count || !options.connection_count ||
        !options.request_count_min || !options.in_flight_max ||
        options.in_flight_max > IN_FLIGHT_MAX)
        errx(2, "%s", usage);
    options.address = argv[optind];
}

int main(int argc, char **argv)
{
    parse_options(argc, argv);
    signal(SIGTERM, on_sigterm);
    signal(SIGPIPE, SIG_IGN);
    unique_value =
        0.25 + fmod(get_monotonic_seconds(), 1) / 2; /* Predictions differ between runs too. */

    size_t connection_count = options.connection_count;
    struct connection *connections = allocate_array(connection_count, sizeof *connections);
    for (size_t index = 0; index < connection_count; index++) {
        struct connection *connection = &connections[index];
        connect_to_server(connection);
        if (index == 0)
            encode_request(connection);
        connection->batch = allocate_array(get_batch_capacity(), request.size);
        for (size_t i = 0; i < get_batch_capacity(); i++)
            memcpy(connection->batch + i * request.size, request.data, request.size);
        fcntl(connection->socket, F_SETFL, O_NONBLOCK);
    }

    double seconds = run_load(connections, connection_count);
    size_t count = total_reply_count < LATENCIES_MAX ? total_reply_count : LATENCIES_MAX;
    printf("{\"requests\": %zu, \"seconds\": %g, \"p50\": %g, \"p99\": %g, \"max\": %g}\n",
           total_reply_count, seconds, compute_quantile(latencies, count, 0.5),
           compute_quantile(latencies, count, 0.99), compute_quantile(latencies, count, 1));
    free(connections);
    return 0;
}
