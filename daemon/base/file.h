/* file.h: paths, file identity and copies. A function that fails sets errno. */
#ifndef DAEMON_BASE_FILE_H
#define DAEMON_BASE_FILE_H

#include <limits.h>
#include <stdint.h>
#include <sys/stat.h>

/* Fails if the result is too long. */
[[gnu::format(printf, 2, 3)]] bool format_path(char path[static PATH_MAX], const char *format, ...);

/* The path of `name` in the directory that contains `path`. */
bool format_sibling_path(char sibling[static PATH_MAX], const char *path, const char *name);

/* Returns all zeros for a missing file. */
struct stat file_get_status(const char *path);

/* `expected` is the result of an earlier stat. The file must have remained open since then, or its
 * inode number may have been reused. */
bool file_matches_path(const struct stat *expected, const char *path);

/* The size in bytes, or -1 if file_matches_path would return false. */
int64_t file_get_size_if_matches(const struct stat *expected, const char *path);
void file_unlink_if_matches(const struct stat *expected, const char *path);

/* Compares the inode, the size and the modification time. */
bool file_is_unmodified(const struct stat *before, const struct stat *after);

/* Returns -1, 0 or 1. */
int compare_timespecs(struct timespec left, struct timespec right);

/* Blocks while a process such as `cp` has the file open for writing, until it has written nothing
 * for a second. `fd` is read-only, and SIGIO must be ignored. */
void file_wait_for_writers(int fd);

/* The destination must not exist. It gets mode 0600, and is not synced. */
[[nodiscard]] bool file_copy(const char *source_path, const char *destination_path);

[[nodiscard]] bool file_sync(const char *path);

/* Syncs the directory that contains `path`. */
[[nodiscard]] bool file_sync_directory(const char *path);

#endif
