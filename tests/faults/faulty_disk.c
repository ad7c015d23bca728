/* Injects I/O errors into SQLite's default VFS. Linking this file into the daemon installs it.
 *
 * $FAULTY_DISK names a directory. Its file `control` holds a `struct control`, which the test
 * modifies while the daemon runs. If it has a subdirectory `synced`, each file is copied there on
 * every sync, so that a test can restore the state that a power failure would leave. */
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <sqlite3.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

struct control {
    _Atomic int64_t call_count;
    _Atomic int64_t first_failure; /* The first and last call that fail, counting from 1. */
    _Atomic int64_t last_failure;
    _Atomic int64_t is_full; /* If set, a write that extends a file fails. */
};

/* Stored after the real VFS's sqlite3_file, in the same allocation. */
struct wrapper {
    sqlite3_io_methods methods;
    const sqlite3_io_methods *real;
    const char *path; /* nullptr for a temporary file. */
};

static struct control *control;
static sqlite3_vfs real_vfs;
static int synced_directory_fd;

static void check_or_abort(bool condition, const char *context)
{
    if (!condition) {
        perror(context);
        abort();
    }
}

static bool inject_failure(void)
{
    int64_t call_number = ++control->call_count;

    return call_number >= control->first_failure && call_number <= control->last_failure;
}

static struct wrapper *get_wrapper(sqlite3_file *file)
{
    return (struct wrapper *)((char *)file + real_vfs.szOsFile);
}

static sqlite3_int64 get_file_size(sqlite3_file *file)
{
    sqlite3_int64 size;

    check_or_abort(get_wrapper(file)->real->xFileSize(file, &size) == SQLITE_OK, "size");
    return size;
}

/* Reads through SQLite's descriptor, because closing another one would drop its locks. */
static void save_synced_copy(sqlite3_file *file)
{
    const char *name = basename(get_wrapper(file)->path);
    sqlite3_int64 size = get_file_size(file);
    char temporary_name[NAME_MAX + 1], block[65536];

    snprintf(temporary_name, sizeof temporary_name, ".%s", name);
    int copy_fd =
        openat(synced_directory_fd, temporary_name, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    for (sqlite3_int64 offset = 0; offset < size; offset += (int)sizeof block) {
        int count = size - offset < (int)sizeof block ? (int)(size - offset) : (int)sizeof block;
        check_or_abort(get_wrapper(file)->real->xRead(file, block, count, offset) == SQLITE_OK,
                       name);
        check_or_abort(write(copy_fd, block, (size_t)count) == count, temporary_name);
    }
    check_or_abort(close(copy_fd) == 0 && renameat(synced_directory_fd, temporary_name,
                                                   synced_directory_fd, name) == 0,
                   temporary_name);
}

static int faulty_read(sqlite3_file *file, void *bytes, int size, sqlite3_int64 offset)
{
    if (inject_failure())
        return SQLITE_IOERR_READ;
    return get_wrapper(file)->real->xRead(file, bytes, size, offset);
}

static int faulty_write(sqlite3_file *file, const void *bytes, int size, sqlite3_int64 offset)
{
    if (inject_failure())
        return SQLITE_IOERR_WRITE;
    if (control->is_full && offset + size > get_file_size(file))
        return SQLITE_FULL;
    return get_wrapper(file)->real->xWrite(file, bytes, size, offset);
}

static int faulty_truncate(sqlite3_file *file, sqlite3_int64 size)
{
    return inject_failure() ? SQLITE_IOERR_TRUNCATE
                            : get_wrapper(file)->real->xTruncate(file, size);
}

static int faulty_file_size(sqlite3_file *file, sqlite3_int64 *size)
{
    return inject_failure() ? SQLITE_IOERR_FSTAT : get_wrapper(file)->real->xFileSize(file, size);
}

static int faulty_sync(sqlite3_file *file, int flags)
{
    if (inject_failure())
        return SQLITE_IOERR_FSYNC;
    if (synced_directory_fd >= 0 && get_wrapper(file)->path)
        save_synced_copy(file);
    return get_wrapper(file)->real->xSync(file, flags);
}

static int faulty_open(sqlite3_vfs *vfs, const char *path, sqlite3_file *file, int flags,
                       int *output_flags)
{
    struct wrapper *wrapper = get_wrapper(file);

    file->pMethods = nullptr;
    int status =
        inject_failure() ? SQLITE_CANTOPEN : real_vfs.xOpen(vfs, path, file, flags, output_flags);
    if (!file->pMethods)
        return status;
    *wrapper = (struct wrapper){*file->pMethods, file->pMethods, path};
    wrapper->methods.xRead = faulty_read;
    wrapper->methods.xWrite = faulty_write;
    wrapper->methods.xTruncate = faulty_truncate;
    wrapper->methods.xFileSize = faulty_file_size;
    wrapper->methods.xSync = faulty_sync;
    file->pMethods = &wrapper->methods;
    return status;
}

static int faulty_delete(sqlite3_vfs *vfs, const char *path, int sync_directory)
{
    if (inject_failure())
        return SQLITE_IOERR_DELETE;
    if (synced_directory_fd >= 0)
        check_or_abort(unlinkat(synced_directory_fd, basename(path), 0) == 0 || errno == ENOENT,
                       path);
    return real_vfs.xDelete(vfs, path, sync_directory);
}

[[gnu::constructor]] static void install_faulty_disk(void)
{
    const char *path = getenv("FAULTY_DISK");
    int directory_fd = path ? open(path, O_PATH | O_CLOEXEC) : -1;

    check_or_abort(directory_fd >= 0, "$FAULTY_DISK");
    int control_fd = openat(directory_fd, "control", O_RDWR | O_CLOEXEC);
    check_or_abort(control_fd >= 0, "$FAULTY_DISK/control");
    control = mmap(nullptr, sizeof *control, PROT_READ | PROT_WRITE, MAP_SHARED, control_fd, 0);
    check_or_abort(control != MAP_FAILED, "$FAULTY_DISK/control");
    synced_directory_fd = openat(directory_fd, "synced", O_PATH | O_CLOEXEC);
    close(control_fd);
    close(directory_fd);

    /* sqlite3_vfs_find initializes SQLite, but the daemon can call sqlite3_config only
     * before initialization. The default VFS is therefore patched in place, which survives
     * sqlite3_shutdown. */
    sqlite3_vfs *vfs = sqlite3_vfs_find(nullptr);
    real_vfs = *vfs;
    vfs->szOsFile += (int)sizeof(struct wrapper);
    vfs->xOpen = faulty_open;
    vfs->xDelete = faulty_delete;
    sqlite3_shutdown();
}
