/* options.h: the options that override what is inferred about a table.
 *
 * Like a locale, the settings belong to the process. Set them before any file is opened. */
#ifndef CLIENT_FORMATS_CSV_OPTIONS_H
#define CLIENT_FORMATS_CSV_OPTIONS_H

#include "client/formats/file.h"

/* What is done with a row that equals the header. */
enum repeated_header_policy {
    REPEATED_HEADER_DEFAULT,
    REPEATED_HEADER_SKIP,
    REPEATED_HEADER_DATA,
};

/* A member that is zero is inferred. */
struct csv_options {
    size_t header_line, header_last_line; /* The column names are on the first of these lines. */
    bool is_headerless;
    enum repeated_header_policy repeated_header;
    char delimiter, decimal_mark;
    bool has_footer_line_count;
    size_t footer_line_count;
};

struct csv_setting {
    struct slice pattern; /* A path, or a glob for a path or base name. May be absent. */
    const char *name;     /* Of the option, such as "header-row". */
    const char *value;
};

/* Replaces the settings, which are borrowed. A setting without a pattern applies to manifests if
 * `is_for_manifest`, and otherwise to inputs. Fails if a value is invalid or set twice. */
[[nodiscard]] bool csv_options_configure(const struct csv_setting *settings, size_t count,
                                         bool is_for_manifest, struct error *error);

/* Returns the options for `file`. A setting with a pattern overrides one without. */
struct csv_options csv_options_get(const struct file *file);

/* If the message about an input recommends an option that would apply to the manifest instead,
 * appends how to apply it to the input. Always returns false. */
[[nodiscard]] bool csv_fail_with_option_scope(struct error *error);

#endif
