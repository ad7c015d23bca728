/* file.h: loads the contents of a file or of standard input. */
#ifndef CLIENT_FORMATS_FILE_H
#define CLIENT_FORMATS_FILE_H

#include "schema/error.h"
#include "schema/wire.h"

/* A slice of a string literal, which may contain NUL bytes. */
#define FILE_SIGNATURE(literal) ((struct slice){literal, sizeof(literal) - 1})

struct file {
    const char *path; /* "-" is standard input. */
    bool is_manifest; /* Opened as a manifest rather than as an input. */

    /* Set by file_load. */
    bool is_directory;
    struct slice contents;   /* Empty for a directory. */
    bool is_stored_verbatim; /* `contents` can be read again from `path`. */
};

/* A position in a text file. */
struct source_position {
    const char *pointer;
    size_t line; /* From 1. */
};

/* Maps or reads all of file->path. The contents are valid until `zone` is cleared. Fails for a
 * device or socket. Error messages do not include the path. */
[[nodiscard]] bool file_load(struct file *file, msgpack_zone *zone, struct error *error);

/* Whether the contents start with `signature`. */
bool file_has_signature(const struct file *file, struct slice signature);

/* The name of `path` in messages. */
const char *file_get_display_name(const char *path);

#endif
