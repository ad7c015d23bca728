#include "schema/socket_path.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

/* With the default size, the sender and the daemon mostly alternate instead of overlapping. */
constexpr int SEND_BUFFER_BYTES = 512 << 10;

/* sun_path is limited to 107 bytes, so a longer path is resolved through a descriptor of its
 * directory. The caller closes *directory_fd. */
static bool build_address(const char *path, struct sockaddr_un *address, int *directory_fd)
{
    const size_t capacity = sizeof address->sun_path;
    const char *last_component = strrchr(path, '/');
    char directory[PATH_MAX];

    address->sun_family = AF_UNIX;
    if ((size_t)snprintf(address->sun_path, capacity, "%s", path) < capacity)
        return true;
    if (last_component) {
        snprintf(directory, sizeof directory, "%.*s/", (int)(last_component - path), path);
        *directory_fd = open(directory, O_PATH | O_DIRECTORY | O_CLOEXEC);
        if (*directory_fd < 0)
            return false;
        if ((size_t)snprintf(address->sun_path, capacity, "/proc/self/fd/%d%s", *directory_fd,
                             last_component) < capacity)
            return true;
    }
    errno = ENAMETOOLONG;
    return false;
}

static int open_socket(const char *path, bool should_bind)
{
    struct sockaddr_un address;
    const struct sockaddr *generic_address = (const struct sockaddr *)&address;
    int directory_fd = -1;
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);

    /* Linux creates the file with the mode of the socket, so calling fchmod before bind leaves no
     * interval in which other users could connect. */
    bool succeeded =
        fd >= 0 && build_address(path, &address, &directory_fd) &&
        (should_bind ? fchmod(fd, 0600) == 0 && bind(fd, generic_address, sizeof address) == 0
                     : connect(fd, generic_address, sizeof address) == 0);
    int saved_errno = errno;
    if (succeeded && !should_bind)
        setsockopt(fd, SOL_SOCKET, SO_SNDBUF, &(int){SEND_BUFFER_BYTES}, sizeof(int));
    if (directory_fd >= 0)
        close(directory_fd);
    if (!succeeded && fd >= 0)
        close(fd);
    errno = saved_errno;
    return succeeded ? fd : -1;
}

int socket_path_connect(const char *path)
{
    return open_socket(path, false);
}

int socket_path_bind(const char *path)
{
    return open_socket(path, true);
}
