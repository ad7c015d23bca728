/* peer.h: the names and state of socket endpoints. */
#ifndef DAEMON_NET_PEER_H
#define DAEMON_NET_PEER_H

#include <uv.h>

/* The peer's user name for a Unix socket, or its address for a TCP stream. */
void format_peer_name(const uv_handle_t *handle, char *name, size_t capacity);

/* "127.0.0.1:7433" or "[::1]:7433". */
void format_address(const struct sockaddr_storage *address, char *name, size_t capacity);

/* Whether the peer of a Unix socket has closed both directions. */
bool is_socket_hung_up(const uv_handle_t *handle);

#endif
