/* endpoint.h: the address and credentials of a client, resolved once from its options and the
 * environment. */
#ifndef CLIENT_LIB_ENDPOINT_H
#define CLIENT_LIB_ENDPOINT_H

#include <limits.h>

#include "client/lib/pairscore.h"

struct endpoint {
    enum {
        ENDPOINT_LEDGER,
        ENDPOINT_SOCKET,
        ENDPOINT_TLS
    } kind;
    char name[PATH_MAX]; /* The URL or ledger path as specified, for error messages. */
    char path[PATH_MAX]; /* The absolute path of the ledger, socket or CA file, or empty. */
    bool must_exist;     /* A missing ledger is an error instead of being created. */
    bool is_writer;      /* The client writes, so it cannot use a temporary copy of the ledger. */
    char host[256], port[8];
    char token[512];
    int timeout_ms;
};

/* Reads the token file, if any, but does not connect. */
[[nodiscard]] bool endpoint_resolve(struct endpoint *endpoint,
                                    const struct pairscore_options *options,
                                    struct pairscore_error *error);

/* Returns the timeout for each step of connecting. */
int endpoint_get_connect_timeout_ms(const struct endpoint *endpoint);

#endif
