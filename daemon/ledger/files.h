/* files.h: the files of a ledger, read without SQLite.
 *
 * SQLite finds a WAL by name, and applies it to whichever file has the ledger's path. To keep the
 * two together, an open ledger has a second hard link to its WAL, named after the ledger's inode.
 * After a crash, that link still leads to the WAL if the ledger was renamed or the WAL deleted. */
#ifndef DAEMON_LEDGER_FILES_H
#define DAEMON_LEDGER_FILES_H

#include <sqlite3.h>
#include <stdint.h>

#include "daemon/base/file.h"

struct ledger_files {
    char path[PATH_MAX], wal_path[PATH_MAX], shm_path[PATH_MAX], wal_link_path[PATH_MAX];
    /* Read-only. Closing it releases this process's SQLite locks, so it outlives every connection.
     */
    int fd;
    struct stat identity; /* Of `fd`, when it was opened. */
};

/* Sets errno on failure. */
[[nodiscard]] bool ledger_files_open(struct ledger_files *files, const char *path);
void ledger_files_close(struct ledger_files *files);

struct ledger_header {
    int64_t format; /* 0 if the file is not a ledger. */
    bool is_wal_mode;
};

/* Reads the database file alone, although its WAL may hold a later header. */
struct ledger_header ledger_files_read_header(const struct ledger_files *files);

/* Marks the database file of `db`, which has not read yet, as being in WAL mode. SQLite's pragma
 * needs an exclusive lock, which a SQL session on the file's previous contents would block. Returns
 * a SQLite result code. */
[[nodiscard]] int ledger_files_set_wal_mode(sqlite3 *db);

/* The size of the WAL and of its link. If it is 0, the database file holds every commit. */
int64_t ledger_files_get_wal_size(const struct ledger_files *files);

#endif
