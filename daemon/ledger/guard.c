#include "daemon/ledger/guard.h"

#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "daemon/base/queue.h"

static struct guard *get_guard(sqlite3_file *file)
{
    return CONTAINER_OF((sqlite3_io_methods *)file->pMethods, struct guard, methods);
}

/* Between the pages of a checkpoint, the time is not compared: reading it makes the next write
 * slower. The header reveals a truncation even if a page was appended right after it. */
static bool is_unmodified(const struct guard *guard)
{
    int fd = guard->files->fd;
    char header[DATABASE_HEADER_BYTES] = {};
    struct stat current;

    if (!guard->is_writing)
        return fstat(fd, &current) == 0 && file_is_unmodified(&guard->expected, &current);
    return lseek(fd, 0, SEEK_END) == guard->expected.st_size &&
           pread(fd, header, sizeof header, 0) >= 0 &&
           memcmp(header, guard->expected_header, sizeof header) == 0;
}

/* Locks the guard, and returns whether the database file is as SQLite left it. */
static bool lock_and_compare(struct guard *guard)
{
    pthread_mutex_lock(&guard->lock);
    if (!is_unmodified(guard))
        guard->state = GUARD_OVERWRITTEN;
    return guard->state != GUARD_OVERWRITTEN;
}

/* Call only if the WAL should hold frames. After a truncation, SQLite appends at the old offset, so
 * the header and the earlier frames read as zeros, which a checkpoint would copy. */
static bool detect_wal_truncation(struct guard *guard)
{
    sqlite3_file *wal = guard->wal;
    char first_byte = 1; /* An I/O error leaves it unchanged, and a short read zeroes it. */

    if (wal && wal->pMethods)
        wal->pMethods->xRead(wal, &first_byte, 1, 0);
    if (first_byte != 0)
        return false;
    pthread_mutex_lock(&guard->lock);
    guard->state = GUARD_OVERWRITTEN;
    pthread_mutex_unlock(&guard->lock);
    return true;
}

static void record_status(struct guard *guard)
{
    fstat(guard->files->fd, &guard->expected);
    guard->is_writing = false;
}

/* Records a change that SQLite answered with `code`. If it succeeded, the file has `new_size`. */
static int record_and_unlock(struct guard *guard, int code, off_t new_size)
{
    guard->is_writing = true;
    guard->expected.st_size = new_size;
    if (code != SQLITE_OK)
        record_status(guard);
    pthread_mutex_unlock(&guard->lock);
    return code;
}

/* Before Linux 6.13, all writes within one clock tick get the same timestamp. Changing its lowest
 * bit makes another process's write in this tick visible. */
static void finish_writing(struct guard *guard)
{
    if (lock_and_compare(guard) && guard->is_writing) {
        off_t size = guard->expected.st_size;
        record_status(guard);
        guard->expected.st_mtim.tv_nsec ^= 1;
        futimens(guard->files->fd,
                 (struct timespec[]){{.tv_nsec = UTIME_OMIT}, guard->expected.st_mtim});
        record_status(guard);
        guard->expected.st_size = size; /* So that a truncation since the comparison is detected. */
    }
    pthread_mutex_unlock(&guard->lock);
}

static int write_guarded(sqlite3_file *file, const void *bytes, int size, sqlite3_int64 offset)
{
    struct guard *guard = get_guard(file);

    if (!guard->is_writing && detect_wal_truncation(guard))
        return SQLITE_IOERR_WRITE;
    int code = lock_and_compare(guard) ? guard->real_methods->xWrite(file, bytes, size, offset)
                                       : SQLITE_IOERR_WRITE;
    off_t old_size = guard->expected.st_size;

    for (off_t i = offset;
         code == SQLITE_OK && i < offset + size && i < (off_t)DATABASE_HEADER_BYTES; i++)
        guard->expected_header[i] = ((const char *)bytes)[i - offset];
    return record_and_unlock(guard, code, offset + size > old_size ? offset + size : old_size);
}

static int truncate_guarded(sqlite3_file *file, sqlite3_int64 size)
{
    struct guard *guard = get_guard(file);
    int code = lock_and_compare(guard) ? guard->real_methods->xTruncate(file, size)
                                       : SQLITE_IOERR_TRUNCATE;

    if (code == SQLITE_OK && size == 0) /* The rollback of a new ledger's creation. */
        memset(guard->expected_header, 0, DATABASE_HEADER_BYTES);
    record_and_unlock(guard, code, size);
    finish_writing(guard);
    return code;
}

static int sync_guarded(sqlite3_file *file, int flags)
{
    finish_writing(get_guard(file));
    return get_guard(file)->real_methods->xSync(file, flags);
}

/* A checkpoint that a reader cuts short ends without a sync. */
static int control_guarded(sqlite3_file *file, int operation, void *argument)
{
    if (operation == SQLITE_FCNTL_CKPT_DONE)
        finish_writing(get_guard(file));
    return get_guard(file)->real_methods->xFileControl(file, operation, argument);
}

void guard_install(struct guard *guard, const struct ledger_files *files, sqlite3 *db)
{
    sqlite3_file *file;

    sqlite3_file_control(db, "main", SQLITE_FCNTL_FILE_POINTER, (void *)&file);
    *guard = (struct guard){
        .files = files,
        .methods = *file->pMethods,
        .real_methods = file->pMethods,
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .expected = files->identity,
    };
    if (pread(files->fd, guard->expected_header, DATABASE_HEADER_BYTES, 0) < 0)
        guard->state = GUARD_OVERWRITTEN;
    guard->methods.xWrite = write_guarded;
    guard->methods.xTruncate = truncate_guarded;
    guard->methods.xSync = sync_guarded;
    guard->methods.xFileControl = control_guarded;
    file->pMethods = &guard->methods;
}

void guard_track_wal(struct guard *guard, sqlite3 *db)
{
    const struct ledger_files *files = guard->files;

    sqlite3_file_control(db, "main", SQLITE_FCNTL_JOURNAL_POINTER, (void *)&guard->wal);
    guard->wal_identity = file_get_status(files->wal_path);
    guard->shm_identity = file_get_status(files->shm_path);
    if (file_matches_path(&guard->wal_identity, files->wal_link_path))
        return;
    /* An older link is obsolete, and so is its file under a previous name of the ledger. */
    int fd = open(files->wal_link_path, O_WRONLY | O_TRUNC | O_CLOEXEC | O_NOFOLLOW);
    if (fd >= 0)
        close(fd);
    unlink(files->wal_link_path);
    /* Not every file system has hard links, and the ledger works without this one. */
    [[maybe_unused]] int status = link(files->wal_path, files->wal_link_path);
}

int64_t guard_get_wal_size(const struct guard *guard)
{
    return file_get_size_if_matches(&guard->wal_identity, guard->files->wal_path);
}

enum guard_state guard_check(struct guard *guard)
{
    const struct ledger_files *files = guard->files;
    int64_t wal_bytes = guard_get_wal_size(guard);
    bool is_linked = wal_bytes >= 0 && file_matches_path(&files->identity, files->path) &&
                     file_matches_path(&guard->shm_identity, files->shm_path);

    if (lock_and_compare(guard) && !is_linked)
        guard->state = GUARD_UNLINKED;
    /* The size is read again under the lock, because the writer may have committed since. */
    if (wal_bytes == 0 && guard->expects_wal_frames && guard_get_wal_size(guard) == 0)
        guard->state = GUARD_OVERWRITTEN;
    enum guard_state state = guard->state;
    pthread_mutex_unlock(&guard->lock);
    return state;
}

void guard_check_transaction(struct guard *guard, struct transaction *transaction)
{
    if (guard_check(guard) == GUARD_INTACT)
        return;
    transaction->error_code = SQLITE_READONLY_DBMOVED;
    snprintf(transaction->error_message, sizeof transaction->error_message,
             "another process changed the ledger's files");
}

void guard_expect_wal_frames(struct guard *guard, bool is_expected)
{
    pthread_mutex_lock(&guard->lock);
    guard->expects_wal_frames = is_expected;
    pthread_mutex_unlock(&guard->lock);
}

void guard_check_wal(struct guard *guard, struct transaction *transaction)
{
    if (guard->expects_wal_frames && detect_wal_truncation(guard))
        guard_check_transaction(guard, transaction);
}
