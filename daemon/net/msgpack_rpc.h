/* msgpack_rpc.h: the MessagePack-RPC transport. It turns a connection's messages into requests for
 * the dispatcher, and their outcomes into replies. */
#ifndef DAEMON_NET_MSGPACK_RPC_H
#define DAEMON_NET_MSGPACK_RPC_H

#include "daemon/net/connection.h"

/* The context of its `open` is a struct dispatcher. */
extern const struct protocol msgpack_rpc_protocol;

#endif
