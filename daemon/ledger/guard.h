/* guard.h: detects that another process has changed the files of an open ledger. Private to
 * ledger/. Thread-safe.
 *
 * The guard intercepts SQLite's writes to the database file and records its size, header and
 * modification time after them. Any other difference is another process's write, after which
 * SQLite's writes fail, so that even a checkpoint in progress stops. */
#ifndef DAEMON_LEDGER_GUARD_H
#define DAEMON_LEDGER_GUARD_H

#include <pthread.h>

#include "daemon/ledger/files.h"
#include "daemon/ledger/transaction.h"

enum guard_state {
    GUARD_INTACT,
    GUARD_UNLINKED,    /* A path names another file or none. The open files are still consistent. */
    GUARD_OVERWRITTEN, /* The WAL and the cached pages may not match the database file. */
};

constexpr size_t DATABASE_HEADER_BYTES = 100;

struct guard {
    const struct ledger_files *files;
    struct stat wal_identity, shm_identity; /* Set by guard_track_wal. */

    /* Private. */
    sqlite3_io_methods methods;
    const sqlite3_io_methods *real_methods;
    sqlite3_file *wal; /* Set by guard_track_wal. Only the writer's thread reads it. */
    pthread_mutex_t lock;
    struct stat expected;
    char expected_header[DATABASE_HEADER_BYTES]; /* Zero beyond the end of the file. */
    bool
        is_writing; /* A series of writes is in progress, and only `expected.st_size` is current. */
    bool expects_wal_frames;
    enum guard_state state;
};

/* `db` is the only connection that writes, and has not read yet. The guard must outlive it. */
void guard_install(struct guard *guard, const struct ledger_files *files, sqlite3 *db);

/* Call once SQLite has opened the WAL. Creates the WAL's link. */
void guard_track_wal(struct guard *guard, sqlite3 *db);

/* The next two are for the writer's thread. It passes true after a commit that appended entries,
 * and false before it truncates the WAL. */
void guard_expect_wal_frames(struct guard *guard, bool is_expected);

/* Call after each commit. Fails `transaction` if another process has truncated the WAL, because the
 * commit would not be recovered. */
void guard_check_wal(struct guard *guard, struct transaction *transaction);

/* In bytes, or -1 if the WAL's path names another file or none. */
int64_t guard_get_wal_size(const struct guard *guard);

/* The state never returns to a lower one. */
enum guard_state guard_check(struct guard *guard);

/* Fails `transaction` unless the files are intact. This replaces an earlier error, its symptom. */
void guard_check_transaction(struct guard *guard, struct transaction *transaction);

#endif
