/* lock_file.h: the exclusive right to serve a ledger.
 *
 * It consists of two flock locks, which the kernel releases after a crash and which are independent
 * of SQLite's. The lock on the ledger follows its inode through renames and hard links. The lock on
 * LEDGER.lock reserves the paths of the WAL and the socket, also after the ledger has moved away.
 * That file contains the socket's path for other processes. */
#ifndef DAEMON_LOCK_FILE_H
#define DAEMON_LOCK_FILE_H

#include "daemon/ledger/files.h"
#include "daemon/options.h"

enum holder_kind : char {
    HOLDER_NONE,
    HOLDER_ON_DEMAND = 'd',
    HOLDER_PERMANENT = 'p',
};

struct lock_file {
    struct ledger_files ledger;
    char socket_path[PATH_MAX], path[PATH_MAX]; /* All paths are absolute. */
    int fd;
    enum holder_kind kind;
    enum holder_kind stopped_kind; /* Of the daemon that --stop has stopped. */
};

enum lock_result {
    LOCK_ACQUIRED,
    LOCK_SHARED, /* Only with --read-only: the ledger cannot be served, and is locked for a copy. */
    LOCK_SERVED_ELSEWHERE, /* Only with --on-demand: another daemon answers at `socket_path`. */
    LOCK_FAILED,
};

/* Waits for a holder that is starting or about to stop, and for a copy onto the ledger that is in
 * progress. With --stop, it stops the holder. */
[[nodiscard]] enum lock_result
lock_file_acquire(struct lock_file *lock, const struct options *options, struct error *error);

/* Recreates LEDGER.lock if it was deleted. */
void lock_file_repair(struct lock_file *lock);

/* Call it after the ledger is closed; see `struct ledger_files`. */
void lock_file_release(struct lock_file *lock);

#endif
