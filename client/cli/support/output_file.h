/* output_file.h: creates a file atomically, by writing a temporary file, syncing it and renaming
 * it.
 *
 * A process may open only one. The temporary file is removed at exit and on SIGHUP, SIGINT and
 * SIGTERM. Any failure exits. */
#ifndef CLIENT_CLI_SUPPORT_OUTPUT_FILE_H
#define CLIENT_CLI_SUPPORT_OUTPUT_FILE_H

#include <stdio.h>
#include <sys/types.h>

/* An existing file at `path` is an error, unless it is a regular file whose contents start with
 * `overwrite_signature`, which may be nullptr. `path` is borrowed until the commit. */
[[nodiscard]] FILE *output_file_open(const char *path, mode_t mode,
                                     const char *overwrite_signature);

/* Closes `file`, and reports any earlier write error on it. */
void output_file_commit(FILE *file);

#endif
