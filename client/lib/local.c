#include "client/lib/local.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "client/lib/fault.h"
#include "schema/slice.h"
#include "schema/socket_path.h"

#define DAEMON_NAME "pairscored"

/* pairscored's exit status if the ledger is missing or the file is not a ledger. */
constexpr int EXIT_NO_LEDGER = 2;

/* Returns the daemon's path in the directory of the running program if it is executable there,
 * otherwise its name for a PATH search. */
static const char *find_daemon(char path[static PATH_MAX])
{
    ssize_t size = readlink("/proc/self/exe", path, PATH_MAX - sizeof DAEMON_NAME);
    char *last_slash = size > 0 ? memrchr(path, '/', (size_t)size) : nullptr;

    if (last_slash)
        memcpy(last_slash + 1, DAEMON_NAME, sizeof DAEMON_NAME);
    return last_slash && access(path, X_OK) == 0 ? path : DAEMON_NAME;
}

/* Returns 0 or an errno value. */
static int spawn_launcher(const struct endpoint *endpoint,
                          const char *const options[static LOCAL_OPTIONS_MAX], int stdout_fd,
                          int stderr_fd, pid_t *child)
{
    char path[PATH_MAX];
    const char *arguments[] = {find_daemon(path), "--ledger", endpoint->path, options[0],
                               options[1],        options[2], nullptr};
    posix_spawn_file_actions_t actions;
    posix_spawnattr_t attributes;
    sigset_t empty_mask;

    sigemptyset(&empty_mask);
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &empty_mask);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, stdout_fd, STDOUT_FILENO);
    posix_spawn_file_actions_adddup2(&actions, stderr_fd, STDERR_FILENO);
    posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    int error_number =
        posix_spawnp(child, arguments[0], &actions, &attributes, (char *const *)arguments, environ);
    posix_spawn_file_actions_destroy(&actions);
    posix_spawnattr_destroy(&attributes);
    return error_number;
}

/* Reads up to a newline or the end of the stream. Returns false on timeout. */
static bool read_line(struct stream *stream, int timeout_ms, char line[static PATH_MAX])
{
    size_t size = 0;
    ssize_t count;

    while (!memchr(line, '\n', size) &&
           (count = stream_read(stream, line + size, PATH_MAX - 1 - size)) >= 0) {
        size += (size_t)count;
        if (count == 0 && !stream_wait(stream, timeout_ms))
            return false;
    }
    line[size] = '\0';
    line[strcspn(line, "\n")] = '\0';
    return true;
}

static bool report_launcher_error(int status, int stderr_fd, struct pairscore_error *error)
{
    char stderr_text[1024] = "";
    const char *message = stderr_text;

    if (pread(stderr_fd, stderr_text, sizeof stderr_text - 1, 0) <= 0)
        message = DAEMON_NAME " exited without serving the ledger";
    if (strncmp(stderr_text, DAEMON_NAME ": ", strlen(DAEMON_NAME ": ")) == 0)
        message += strlen(DAEMON_NAME ": ");
    struct slice cause = slice_trim(slice_from_string(message));
    bool is_ledger_invalid = WIFEXITED(status) && WEXITSTATUS(status) == EXIT_NO_LEDGER;
    return fault(error, is_ledger_invalid ? "bad_request" : "storage_failed", "%.*s",
                 (int)cause.size, cause.bytes);
}

static bool wait_for_launcher(const struct endpoint *endpoint, pid_t child, struct stream *output,
                              int stderr_fd, char line[static PATH_MAX],
                              struct pairscore_error *error)
{
    bool has_responded = read_line(output, endpoint->timeout_ms, line);
    int status = 0;

    if (!has_responded)
        kill(child, SIGKILL);
    /* waitpid fails in a program that reaps its own children, so the output determines success. */
    (void)TEMP_FAILURE_RETRY(waitpid(child, &status, 0));
    if (!has_responded)
        return fault(error, "timeout", DAEMON_NAME " did not open %s within %.3g seconds",
                     endpoint->name, endpoint->timeout_ms / 1000.0);
    return *line || report_launcher_error(status, stderr_fd, error);
}

bool local_run_daemon(const struct endpoint *endpoint,
                      const char *const options[static LOCAL_OPTIONS_MAX],
                      char output[static PATH_MAX], struct pairscore_error *error)
{
    int stdout_fds[2];
    pid_t child = 0;

    /* In this order, the descriptors can be duplicated to 1 and 2 without a collision even if the
     * standard streams are closed. */
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, stdout_fds) != 0)
        return fault(error, "internal", "cannot start " DAEMON_NAME ": %m");
    int stderr_fd = memfd_create(DAEMON_NAME, MFD_CLOEXEC);
    int error_number =
        stderr_fd < 0 ? errno : spawn_launcher(endpoint, options, stdout_fds[1], stderr_fd, &child);
    struct stream stream = {.fd = stdout_fds[0]};

    close(stdout_fds[1]);
    bool is_launched = child > 0;
    if (is_launched)
        is_launched = wait_for_launcher(endpoint, child, &stream, stderr_fd, output, error);
    else
        fault_set(error, "internal",
                  "cannot start " DAEMON_NAME ": %s; install it in this program's directory or on "
                  "PATH, or set PAIRSCORE_SERVER to a running daemon",
                  strerror(error_number));
    stream_close(&stream);
    if (stderr_fd >= 0)
        close(stderr_fd);
    return is_launched;
}

/* The default path is relative, so a wrong working directory would otherwise go unnoticed. */
static void report_creation(const char *path)
{
    char printable_path[PATH_MAX] = "";

    for (size_t i = 0; path[i]; i++)
        printable_path[i] = iscntrl((unsigned char)path[i]) ? '?' : path[i];
    fprintf(stderr, "pairscore: created the ledger %s\n", printable_path);
}

static bool launch_daemon(const struct endpoint *endpoint, char socket_path[static PATH_MAX],
                          struct pairscore_error *error)
{
    const char *options[LOCAL_OPTIONS_MAX] = {"--on-demand"};
    size_t option_count = 1;
    bool is_new = access(endpoint->path, F_OK) != 0;

    if (endpoint->must_exist)
        options[option_count++] = "--existing";
    if (!endpoint->is_writer)
        options[option_count++] = "--read-only";
    if (!local_run_daemon(endpoint, options, socket_path, error))
        return false;
    if (is_new)
        report_creation(endpoint->path);
    return true;
}

/* In a shared directory, any user could have created the socket. */
static bool check_peer(int fd, const struct endpoint *endpoint, struct pairscore_error *error)
{
    struct ucred peer = {.uid = (uid_t)-1};
    socklen_t size = sizeof peer;
    struct stat ledger;

    getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &size);
    if (peer.uid == geteuid() || peer.uid == 0 ||
        (stat(endpoint->path, &ledger) == 0 && peer.uid == ledger.st_uid))
        return true;
    return fault(error, "untrusted",
                 "the socket of %s is served by user %u, who does not own the ledger; move the "
                 "ledger to a directory that other users cannot write to",
                 endpoint->name, peer.uid);
}

bool local_open(struct stream *stream, const struct endpoint *endpoint, bool force_launch,
                struct pairscore_error *error)
{
    char socket_path[PATH_MAX + sizeof ".sock"];

    if (endpoint->must_exist && access(endpoint->path, F_OK) != 0 && errno == ENOENT)
        return fault(error, "no_ledger",
                     "there is no ledger at %s. The first score or import creates one; "
                     "PAIRSCORE_LEDGER or PAIRSCORE_SERVER selects a different one",
                     endpoint->path);
    if (!force_launch && realpath(endpoint->path, socket_path)) {
        memcpy(socket_path + strlen(socket_path), ".sock", sizeof ".sock");
        stream->fd = socket_path_connect(socket_path);
    }
    if (stream->fd < 0) {
        if (!launch_daemon(endpoint, socket_path, error))
            return false;
        stream->fd = socket_path_connect(socket_path);
    }
    if (stream->fd < 0)
        return fault(error, "unavailable", "cannot reach the daemon of %s at %s: %m",
                     endpoint->name, socket_path);
    return check_peer(stream->fd, endpoint, error);
}
