#include "daemon/base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/sendfile.h>
#include <sys/sysmacros.h>
#include <unistd.h>
#include <uv.h>

constexpr unsigned WRITER_POLL_INTERVAL_MS = 2;
constexpr uint64_t WRITER_IDLE_TIMEOUT_NS = 1'000'000'000;
constexpr size_t COPY_CHUNK_BYTES = 1 << 30;

bool format_path(char path[static PATH_MAX], const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    int length = vsnprintf(path, PATH_MAX, format, arguments);
    va_end(arguments);
    errno = ENAMETOOLONG;
    return length < PATH_MAX;
}

bool format_sibling_path(char sibling[static PATH_MAX], const char *path, const char *name)
{
    return format_path(sibling, "%.*s%s", (int)(basename(path) - path), path, name);
}

struct stat file_get_status(const char *path)
{
    struct stat file;

    return stat(path, &file) == 0 ? file : (struct stat){};
}

int64_t file_get_size_if_matches(const struct stat *expected, const char *path)
{
    struct statx current;

    /* A query for timestamps would make the next write to the file update them precisely. */
    bool is_match = statx(AT_FDCWD, path, 0, STATX_INO | STATX_SIZE, &current) == 0 &&
                    makedev(current.stx_dev_major, current.stx_dev_minor) == expected->st_dev &&
                    current.stx_ino == expected->st_ino;
    return is_match ? (int64_t)current.stx_size : -1;
}

bool file_matches_path(const struct stat *expected, const char *path)
{
    return file_get_size_if_matches(expected, path) >= 0;
}

void file_unlink_if_matches(const struct stat *expected, const char *path)
{
    if (file_matches_path(expected, path))
        unlink(path);
}

int compare_timespecs(struct timespec left, struct timespec right)
{
    if (left.tv_sec != right.tv_sec)
        return left.tv_sec < right.tv_sec ? -1 : 1;
    return (left.tv_nsec > right.tv_nsec) - (left.tv_nsec < right.tv_nsec);
}

bool file_is_unmodified(const struct stat *before, const struct stat *after)
{
    return before->st_ino == after->st_ino && before->st_size == after->st_size &&
           compare_timespecs(before->st_mtim, after->st_mtim) == 0;
}

/* The kernel refuses a read lease on a file that is open for writing. */
static bool is_open_for_writing(int fd)
{
    if (fcntl(fd, F_SETLEASE, F_RDLCK) != 0)
        return errno == EAGAIN;
    fcntl(fd, F_SETLEASE, F_UNLCK);
    return false;
}

void file_wait_for_writers(int fd)
{
    struct stat previous = {}, current;
    uint64_t deadline_ns = 0;

    for (; is_open_for_writing(fd) && fstat(fd, &current) == 0; previous = current) {
        if (!file_is_unmodified(&previous, &current))
            deadline_ns = uv_hrtime() + WRITER_IDLE_TIMEOUT_NS;
        if (uv_hrtime() >= deadline_ns)
            return;
        uv_sleep(WRITER_POLL_INTERVAL_MS);
    }
}

static void close_preserving_errno(int fd)
{
    int saved_errno = errno;

    if (fd >= 0)
        close(fd);
    errno = saved_errno;
}

bool file_copy(const char *source_path, const char *destination_path)
{
    int source_fd = open(source_path, O_RDONLY | O_CLOEXEC);
    int destination_fd =
        source_fd < 0 ? -1 : open(destination_path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    ssize_t size = destination_fd < 0 ? -1 : 1;

    while (size > 0)
        size = sendfile(destination_fd, source_fd, nullptr, COPY_CHUNK_BYTES);
    close_preserving_errno(source_fd);
    close_preserving_errno(destination_fd);
    return size == 0;
}

bool file_sync(const char *path)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    bool is_synced = fd >= 0 && fsync(fd) == 0;

    close_preserving_errno(fd);
    return is_synced;
}

bool file_sync_directory(const char *path)
{
    char directory[PATH_MAX];

    return format_sibling_path(directory, path, ".") && file_sync(directory);
}
