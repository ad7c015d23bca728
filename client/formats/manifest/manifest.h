/* manifest.h: reads historical scores from a manifest, one row at a time, in bounded memory.
 *
 * A manifest is a file of any format that implements `open_records` (file_format.h). Each row
 * becomes one map of `artifact.import`. Values of keys such as `target_file` are input specs
 * (input.h) relative to the manifest, and are read into the map. Shapes, dtypes, timestamps and
 * adapters are passed as text, which the daemon validates. Error messages include the path, the
 * line and the key. A manifest is used by one thread at a time. */
#ifndef CLIENT_FORMATS_MANIFEST_MANIFEST_H
#define CLIENT_FORMATS_MANIFEST_MANIFEST_H

#include "schema/error.h"
#include "schema/wire.h"

struct manifest;

struct manifest_row {
    struct slice map;     /* MessagePack, valid until the next read. Absent after the last row. */
    size_t line;          /* Where the row starts, from 1. */
    double progress;      /* The fraction of the file that has been read, from 0 to 1. */
    size_t skipped_count; /* Rows without a score since the previous row. */
};

struct manifest_options {
    bool trust_by_default; /* A retained pair is trusted unless its row sets `trusted`. */
    bool skips_empty_scores;

    /* FIELD=TEMPLATE arguments (template.h), which take precedence over the file's members. The
     * strings must outlive the manifest. */
    const char *const *templates;
    size_t template_count;
};

/* `path` may be "-". Returns nullptr on failure. */
[[nodiscard]] struct manifest *
manifest_open(const char *path, const struct manifest_options *options, struct error *error);

[[nodiscard]] bool manifest_read_row(struct manifest *manifest, struct manifest_row *row,
                                     struct error *error);

/* Returns to the first row. Standard input can be rewound too. */
void manifest_rewind(struct manifest *manifest);

/* Accepts nullptr. */
void manifest_close(struct manifest *manifest);

#endif
