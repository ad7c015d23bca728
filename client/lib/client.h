/* client.h: the queue of pending requests and the retry policy. pairscore.h declares the public
 * functions; these are for the library and the CLI. */
#ifndef CLIENT_LIB_CLIENT_H
#define CLIENT_LIB_CLIENT_H

#include "client/lib/pairscore.h"

/* pairscore_connect. `is_writer` saves a client that will write the reconnection before it. */
[[nodiscard]] struct pairscore *client_connect(const struct pairscore_options *options,
                                               bool is_writer, struct pairscore_error *error);

/* Fails with bad_request if a reply has not been received yet. */
[[nodiscard]] bool client_check_idle(const struct pairscore *client, struct pairscore_error *error);

/* Writes as much of the queued requests as is possible without blocking. */
void client_flush(struct pairscore *client);

/* Returns the size of the largest request that the daemon accepts. */
uint64_t client_get_message_bytes_max(const struct pairscore *client);

#endif
