#include "daemon/lock_file.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/socket.h>
#include <unistd.h>

#include "daemon/ledger/temporary_copy.h"
#include "schema/socket_path.h"

constexpr unsigned POLL_INTERVAL_MS = 2;
constexpr uint64_t LOCK_TIMEOUT_MS = 30'000;
constexpr uint64_t ON_DEMAND_EXIT_TIMEOUT_MS = 5000; /* An idle on-demand holder exits by itself. */

/* The lock file's contents. */
struct holder {
    enum holder_kind kind;
    char socket_path[PATH_MAX];
};

/* Like realpath, but the last component need not exist. */
static bool resolve_path(const char *path, char resolved[PATH_MAX])
{
    char directory[PATH_MAX], real_directory[PATH_MAX];

    return realpath(path, resolved) ||
           (format_sibling_path(directory, path, ".") && realpath(directory, real_directory) &&
            format_path(resolved, "%s/%s", real_directory[1] ? real_directory : "",
                        basename(path)));
}

/* Resolves the paths and opens the ledger, creating it if that is permitted. */
static bool open_ledger(struct lock_file *lock, const struct options *options, struct error *error)
{
    const char *ledger = options->service.ledger_path, *socket = options->server.socket_path;
    char real_path[PATH_MAX];
    struct stat file;

    bool exists = stat(ledger, &file) == 0;
    if (exists && !S_ISREG(file.st_mode))
        return fail(error, ERROR_BAD_REQUEST,
                    "%s is %s; specify the ledger file, such as pairscore.db", ledger,
                    S_ISDIR(file.st_mode) ? "a directory" : "not a regular file");
    if (!exists && options->requires_existing_ledger)
        return fail(error, ERROR_BAD_REQUEST,
                    "there is no ledger at %s; score or import something first, or specify one "
                    "with --ledger",
                    ledger);
    /* Created here, because realpath fails on a symbolic link whose target does not exist. */
    int created_fd = exists ? -1 : open(ledger, O_RDONLY | O_CREAT | O_CLOEXEC, 0600);
    if (created_fd >= 0)
        close(created_fd);
    if ((!exists && created_fd < 0) || !realpath(ledger, real_path) ||
        !format_path(lock->path, "%s.lock", real_path) ||
        !ledger_files_open(&lock->ledger, real_path))
        return fail(error, ERROR_BAD_REQUEST, "cannot use %s as the ledger: %s", ledger,
                    strerror(errno));
    if (socket ? !resolve_path(socket, lock->socket_path)
               : !format_path(lock->socket_path, "%s.sock", real_path))
        return fail(error, ERROR_BAD_REQUEST, "cannot use %s as the socket: %s",
                    socket ? socket : ledger, strerror(errno));
    return true;
}

/* Returns whether the ledger is locked, is not being written, and is still at its path. */
static bool try_lock_ledger(struct ledger_files *ledger)
{
    if (flock(ledger->fd, LOCK_EX | LOCK_NB) != 0)
        return false;
    file_wait_for_writers(ledger->fd);
    return fstat(ledger->fd, &ledger->identity) == 0 &&
           file_matches_path(&ledger->identity, ledger->path);
}

/* A holder unlinks the file when it exits, so a lock on an unlinked file excludes nobody. */
static bool holds_current_file(const struct lock_file *lock)
{
    struct stat file;

    return lock->fd >= 0 && fstat(lock->fd, &file) == 0 && file_matches_path(&file, lock->path);
}

/* On failure, errno is EWOULDBLOCK if another process has the lock. */
static bool try_lock_path(struct lock_file *lock)
{
    if (lock->fd >= 0)
        close(lock->fd);
    lock->fd = open(lock->path, O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0600);
    if (lock->fd < 0)
        return false;
    if (flock(lock->fd, LOCK_EX | LOCK_NB) != 0 || !holds_current_file(lock)) {
        close(lock->fd);
        lock->fd = -1;
        errno = EWOULDBLOCK;
        return false;
    }
    /* On a full disk this fails, and other processes then try the default socket path. */
    if (ftruncate(lock->fd, 0) == 0)
        dprintf(lock->fd, "%c%s", lock->kind, lock->socket_path);
    return true;
}

/* Returns whether a process holds the lock file. */
static bool read_holder(const struct lock_file *lock, struct holder *holder)
{
    int fd = open(lock->path, O_RDONLY | O_CLOEXEC | O_NOFOLLOW);
    bool is_held = fd >= 0 && flock(fd, LOCK_SH | LOCK_NB) != 0;

    *holder = (struct holder){};
    if (!is_held || read(fd, holder, sizeof *holder - 1) <= 0)
        memcpy(holder->socket_path, lock->socket_path, PATH_MAX);
    if (fd >= 0)
        close(fd);
    return is_held;
}

/* Connecting is not enough: a daemon whose ledger was removed accepts no requests. */
static bool ping_holder(const struct holder *holder)
{
    static const char ping[] = "\x94\x00\x00\xa4ping\x90";
    const struct timeval timeout = {.tv_sec = 1};
    int fd = socket_path_connect(holder->socket_path);
    char reply;

    if (fd < 0)
        return false;
    setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof timeout);
    bool has_replied = write(fd, ping, sizeof ping - 1) > 0 && read(fd, &reply, 1) == 1;
    close(fd);
    return has_replied;
}

/* A holder that is starting or stopping has no socket, and is not signalled. */
static bool terminate_holder(struct lock_file *lock, const struct holder *holder,
                             struct error *error)
{
    struct ucred peer = {};
    int fd = socket_path_connect(holder->socket_path);

    if (fd < 0)
        return true;
    getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer});
    close(fd);
    if (lock->stopped_kind != HOLDER_PERMANENT)
        lock->stopped_kind = holder->kind == HOLDER_PERMANENT ? HOLDER_PERMANENT : HOLDER_ON_DEMAND;
    return (peer.pid > 0 && (kill(peer.pid, SIGTERM) == 0 || errno == ESRCH)) ||
           fail(error, ERROR_CONFLICT,
                "cannot signal the daemon at unix:%s; stop it as its user, in its PID namespace",
                holder->socket_path);
}

/* `holder` is nullptr if the ledger is served under another name. */
static bool check_timeout(const struct lock_file *lock, const struct holder *holder,
                          const struct options *options, uint64_t elapsed_ms, struct error *error)
{
    if (!holder)
        return elapsed_ms < ON_DEMAND_EXIT_TIMEOUT_MS ||
               fail(error, ERROR_CONFLICT,
                    "another daemon is already serving %s under another name, such as a hard link; "
                    "use that name, or stop that daemon first",
                    lock->ledger.path);
    uint64_t timeout_ms = options->on_demand || options->stops_daemon ? LOCK_TIMEOUT_MS
                          : holder->kind == HOLDER_PERMANENT          ? 0
                                                                      : ON_DEMAND_EXIT_TIMEOUT_MS;
    return elapsed_ms < timeout_ms ||
           fail(error, ERROR_CONFLICT,
                "another daemon is already serving %s; use it at unix:%s, or stop it first",
                lock->ledger.path, holder->socket_path);
}

static enum lock_result acquire_locks(struct lock_file *lock, const struct options *options,
                                      struct error *error)
{
    for (uint64_t start_time_ns = uv_hrtime();; uv_sleep(POLL_INTERVAL_MS)) {
        struct holder holder;

        if (!open_ledger(lock, options, error))
            return LOCK_FAILED;
        if (try_lock_ledger(&lock->ledger)) {
            if (options->service.is_read_only && options->requires_existing_ledger &&
                lock->ledger.identity.st_size == 0) {
                error_set(error, ERROR_BAD_REQUEST,
                          "%s is empty, so it is not a ledger; score or import something first, or "
                          "specify another file",
                          lock->ledger.path);
                return LOCK_FAILED;
            }
            if (options->service.is_read_only && !read_holder(lock, &holder) &&
                temporary_copy_is_required(&lock->ledger) &&
                flock(lock->ledger.fd, LOCK_SH | LOCK_NB) == 0)
                return LOCK_SHARED;
            if (try_lock_path(lock))
                return LOCK_ACQUIRED;
            if (errno != EWOULDBLOCK) {
                error_set(error, ERROR_STORAGE_FAILED,
                          "cannot open %s (%s); the ledger's directory must be writable, and you "
                          "must own the ledger",
                          lock->path, strerror(errno));
                return LOCK_FAILED;
            }
        }
        bool is_path_locked = read_holder(lock, &holder);
        if (!is_path_locked && flock(lock->ledger.fd, LOCK_SH | LOCK_NB) == 0)
            start_time_ns = uv_hrtime(); /* No daemon serves it; a copy may be in progress. */
        ledger_files_close(&lock->ledger);

        if (options->on_demand && ping_holder(&holder)) {
            memcpy(lock->socket_path, holder.socket_path, PATH_MAX);
            return LOCK_SERVED_ELSEWHERE;
        }
        if ((options->stops_daemon && is_path_locked && !terminate_holder(lock, &holder, error)) ||
            !check_timeout(lock, is_path_locked ? &holder : nullptr, options,
                           (uv_hrtime() - start_time_ns) / 1'000'000, error))
            return LOCK_FAILED;
    }
}

enum lock_result lock_file_acquire(struct lock_file *lock, const struct options *options,
                                   struct error *error)
{
    bool is_transient = options->on_demand || options->stops_daemon;

    *lock = (struct lock_file){
        .ledger.fd = -1, .fd = -1, .kind = is_transient ? HOLDER_ON_DEMAND : HOLDER_PERMANENT};
    enum lock_result result = acquire_locks(lock, options, error);
    if (result == LOCK_FAILED)
        lock_file_release(lock);
    return result;
}

void lock_file_repair(struct lock_file *lock)
{
    if (!holds_current_file(lock))
        try_lock_path(lock);
}

void lock_file_release(struct lock_file *lock)
{
    /* If this file was deleted, the path may name another daemon's lock file. */
    if (holds_current_file(lock))
        unlink(lock->path);
    if (lock->fd >= 0)
        close(lock->fd);
    lock->fd = -1;
    ledger_files_close(&lock->ledger);
}
