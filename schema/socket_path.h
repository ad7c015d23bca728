/* socket_path.h: connects and binds Unix sockets, including paths too long for sockaddr_un. */
#ifndef SCHEMA_SOCKET_PATH_H
#define SCHEMA_SOCKET_PATH_H

/* Each returns a close-on-exec descriptor, or -1 with errno set. ENAMETOOLONG means that the last
 * path component alone is too long. */
int socket_path_connect(const char *path);

/* Creates the socket with mode 0600. The caller listens on it, and is responsible for unlinking
 * `path`. */
int socket_path_bind(const char *path);

#endif
