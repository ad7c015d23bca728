#include "daemon/replace.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

/* Links the ledger to the first unused name LEDGER.replaced-N. */
static bool keep_ledger(const struct ledger_files *ledger, char kept_path[static PATH_MAX])
{
    char wal_path[PATH_MAX];

    for (unsigned number = 1;; number++) {
        if (!format_path(kept_path, "%s.replaced-%u", ledger->path, number) ||
            !format_path(wal_path, "%s-wal", kept_path))
            return false;
        if (access(wal_path, F_OK) == 0)
            continue;
        if (link(ledger->path, kept_path) == 0)
            return file_get_status(ledger->wal_path).st_size == 0 ||
                   link(ledger->wal_path, wal_path) == 0;
        if (errno != EEXIST)
            return false;
    }
}

bool replace_ledger(const struct ledger_files *ledger, const char *replacement_path,
                    char kept_path[static PATH_MAX], struct error *error)
{
    const struct stat *owner = &ledger->identity;

    *kept_path = '\0';
    /* A service's user must be able to open a ledger that root has restored. */
    if ((geteuid() == 0 && chown(replacement_path, owner->st_uid, owner->st_gid) != 0) ||
        (owner->st_size > 0 && !keep_ledger(ledger, kept_path)) ||
        rename(replacement_path, ledger->path) != 0)
        return fail(error, ERROR_STORAGE_FAILED, "cannot replace %s, which is unchanged: %s",
                    ledger->path, strerror(errno));
    unlink(ledger->wal_path);
    unlink(ledger->shm_path);
    return file_sync_directory(ledger->path) ||
           fail(error, ERROR_STORAGE_FAILED, "%s was replaced, but cannot be synced: %s",
                ledger->path, strerror(errno));
}
