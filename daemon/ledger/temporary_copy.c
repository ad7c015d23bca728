#include "daemon/ledger/temporary_copy.h"

#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <stdio.h>
#include <sys/file.h>
#include <unistd.h>

#include "daemon/ledger/migrations.h"

constexpr off_t OPEN_BYTES = 256 << 10; /* Ample for the lock file and the WAL index. */

/* An allocation also accounts for quotas, reserved blocks and file size limits. */
static bool can_allocate_beside(const char *path, off_t size)
{
    char probe_path[PATH_MAX];
    int fd = format_sibling_path(probe_path, path, ".pairscore-XXXXXX")
                 ? mkostemp(probe_path, O_CLOEXEC)
                 : -1;

    if (fd < 0)
        return false;
    unlink(probe_path);
    int error_number = posix_fallocate(fd, 0, size);
    close(fd);
    errno = error_number;
    return error_number == 0;
}

bool temporary_copy_is_required(const struct ledger_files *source)
{
    struct ledger_header header = ledger_files_read_header(source);

    if (header.format == 0 || header.format > LATEST_VERSION)
        return false; /* ledger_open initializes or rejects the file. */
    return header.format < LATEST_VERSION || !header.is_wal_mode ||
           ledger_files_get_wal_size(source) > 0 || access(source->path, W_OK) != 0 ||
           !can_allocate_beside(source->path, OPEN_BYTES);
}

static int remove_directory_entry(const char *path, const struct stat *, int, struct FTW *)
{
    remove(path);
    return 0;
}

static void remove_directory(const char *path)
{
    int saved_errno = errno;

    nftw(path, remove_directory_entry, 1, FTW_DEPTH | FTW_PHYS);
    errno = saved_errno;
}

static bool copy_if_exists(const char *source_path, const char *destination_path)
{
    return file_copy(source_path, destination_path) || errno == ENOENT;
}

static bool copy_files(struct temporary_copy *copy, const char *parent_directory)
{
    const struct ledger_files *source = &copy->source;
    struct ledger_files destination = {.fd = -1};
    char template[PATH_MAX];

    if (!format_path(template, "%s/pairscore-XXXXXX", parent_directory) || !mkdtemp(template))
        return false;
    bool is_copied =
        realpath(template, copy->directory) &&
        format_path(copy->path, "%s/copy.db", copy->directory) &&
        file_copy(source->path, copy->path) && ledger_files_open(&destination, copy->path) &&
        copy_if_exists(source->wal_path, destination.wal_path) &&
        (file_matches_path(&copy->source_wal, source->wal_link_path) ||
         copy_if_exists(source->wal_link_path, destination.wal_link_path)) &&
        /* The space for a backup or an upgrade. */
        can_allocate_beside(copy->path, source->identity.st_size +
                                            ledger_files_get_wal_size(source) + OPEN_BYTES);
    ledger_files_close(&destination);
    if (!is_copied)
        remove_directory(template);
    return is_copied;
}

bool temporary_copy_create(struct temporary_copy *copy, const char *source_path,
                           struct error *error)
{
    const char *parent_directory = getenv("TMPDIR");

    if (!parent_directory || !*parent_directory)
        parent_directory = P_tmpdir;
    if (ledger_files_open(&copy->source, source_path)) {
        copy->source_wal = file_get_status(copy->source.wal_path);
        if (copy_files(copy, parent_directory) || copy_files(copy, "/dev/shm"))
            return true;
    }
    error_set(error, ERROR_STORAGE_FAILED,
              "cannot create a temporary copy of %s in %s or /dev/shm (%s); set TMPDIR to a "
              "directory with space for twice its size",
              source_path, parent_directory, strerror(errno));
    ledger_files_close(&copy->source);
    return false;
}

bool temporary_copy_is_current(const struct temporary_copy *copy)
{
    const struct ledger_files *source = &copy->source;
    struct stat file = file_get_status(source->path), wal = file_get_status(source->wal_path);
    bool is_served = flock(source->fd, LOCK_SH | LOCK_NB) != 0;

    flock(source->fd, LOCK_UN);
    return !is_served && file_is_unmodified(&source->identity, &file) &&
           file_is_unmodified(&copy->source_wal, &wal);
}

void temporary_copy_remove(struct temporary_copy *copy)
{
    remove_directory(copy->directory);
    ledger_files_close(&copy->source);
}
