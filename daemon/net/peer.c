#include "daemon/net/peer.h"

#include <poll.h>
#include <pwd.h>
#include <stdio.h>

void format_address(const struct sockaddr_storage *address, char *name, size_t capacity)
{
    char host[INET6_ADDRSTRLEN] = "?", port[8] = "?";

    getnameinfo((const struct sockaddr *)address, sizeof *address, host, sizeof host, port,
                sizeof port, NI_NUMERICHOST | NI_NUMERICSERV);
    snprintf(name, capacity, address->ss_family == AF_INET6 ? "[%s]:%s" : "%s:%s", host, port);
}

/* Caches one name, because a lookup may use the network and the user rarely changes. */
static const char *get_user_name(uid_t user)
{
    static char name[64];
    static uid_t cached_user = (uid_t)-1;

    if (user != cached_user) {
        const struct passwd *account = getpwuid(user);
        if (account)
            snprintf(name, sizeof name, "%s", account->pw_name);
        else
            snprintf(name, sizeof name, "uid %u", user);
        cached_user = user;
    }
    return name;
}

void format_peer_name(const uv_handle_t *handle, char *name, size_t capacity)
{
    struct sockaddr_storage address = {};
    struct ucred credentials;
    socklen_t size = sizeof credentials;
    int fd = -1;

    uv_fileno(handle, &fd);
    if (handle->type == UV_TCP) {
        getpeername(fd, (struct sockaddr *)&address, &(socklen_t){sizeof address});
        format_address(&address, name, capacity);
    } else {
        bool has_credentials = getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &credentials, &size) == 0;
        snprintf(name, capacity, "%s",
                 has_credentials ? get_user_name(credentials.uid) : "a local user");
    }
}

bool is_socket_hung_up(const uv_handle_t *handle)
{
    struct pollfd socket = {.fd = -1};

    uv_fileno(handle, &socket.fd);
    return poll(&socket, 1, 0) == 1 && (socket.revents & POLLHUP);
}
