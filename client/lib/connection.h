/* connection.h: one connection to a daemon. It reads replies while it writes a list of requests, so
 * that full socket buffers cannot deadlock the two sides. It never retries. */
#ifndef CLIENT_LIB_CONNECTION_H
#define CLIENT_LIB_CONNECTION_H

#include "client/lib/request.h"
#include "client/lib/stream.h"
#include "schema/frame.h"

struct connection {
    struct stream stream;
    uint64_t message_bytes_max; /* From the daemon's reply to `ping`. */

    /* The requests to write, linked by `next`. Those with a `build_error` are skipped. */
    const struct pairscore_request *unsent;
    size_t sent_bytes; /* Of the first request in `unsent`. */

    struct frame frame;
    msgpack_sbuffer message;                  /* The partially received reply. */
    struct pairscore_value *last_error_reply; /* Owns the `details` of the last error. */
    size_t read_start, read_end;              /* The unscanned range of `read_buffer`. */
    char read_buffer[64 << 10];
};

/* Opens a closed connection, authenticates if it uses TLS, and checks the protocol version.
 * `force_launch` is passed to local_open. On failure the connection remains closed. */
[[nodiscard]] bool connection_open(struct connection *connection, const struct endpoint *endpoint,
                                   bool force_launch, struct pairscore_error *error);

/* Returns the result of `request`, which must be the oldest pending request, or nullptr. Closes the
 * connection if it is no longer usable. `error->details` is set only for an error reply. */
[[nodiscard]] struct pairscore_value *connection_receive(struct connection *connection,
                                                         const struct pairscore_request *request,
                                                         const struct endpoint *endpoint,
                                                         struct pairscore_error *error);

/* Writes as much of `unsent` as is possible without blocking. */
void connection_flush(struct connection *connection);

/* Calls `checkpoint`, which copies the WAL into the database file. No request may be pending. A
 * failure is ignored, because the WAL still contains every commit. */
void connection_checkpoint(struct connection *connection, const struct endpoint *endpoint);

/* Does not free `last_error_reply`. */
void connection_close(struct connection *connection);

#endif
