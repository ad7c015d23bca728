/* temporary_copy.h: a private copy of a ledger, for a client that only reads. It is served if
 * opening the ledger itself would modify it, or is impossible on a full or read-only disk. */
#ifndef DAEMON_LEDGER_TEMPORARY_COPY_H
#define DAEMON_LEDGER_TEMPORARY_COPY_H

#include "daemon/ledger/files.h"
#include "schema/error.h"

struct temporary_copy {
    struct ledger_files source;
    char directory[PATH_MAX], path[PATH_MAX];
    struct stat source_wal; /* Private. */
};

bool temporary_copy_is_required(const struct ledger_files *source);

/* Copies the ledger at `source_path` and its WAL into a new directory in $TMPDIR or /tmp, or else
 * in /dev/shm. The caller holds the ledger's lock during the call. */
[[nodiscard]] bool temporary_copy_create(struct temporary_copy *copy, const char *source_path,
                                         struct error *error);

/* False if the source has changed since the copy was created, or if a daemon serves it. */
bool temporary_copy_is_current(const struct temporary_copy *copy);

/* Removes the directory and all files in it. */
void temporary_copy_remove(struct temporary_copy *copy);

#endif
