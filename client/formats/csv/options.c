#include "client/formats/csv/options.h"

#include <ctype.h>
#include <fnmatch.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

static const struct csv_setting *active_settings;
static size_t active_setting_count;
static bool is_manifest_default; /* Settings without a pattern apply to manifests. */

/* Returns the text after the digits, or nullptr if `text` does not start with a digit. */
static const char *parse_count(const char *text, size_t *count)
{
    char *end;

    *count = strtoul(text, &end, 10);
    return isdigit((unsigned char)*text) ? end : nullptr;
}

static bool parse_header_row(const char *value, struct csv_options *options)
{
    const char *end = parse_count(value, &options->header_line);

    options->is_headerless = strcmp(value, "none") == 0;
    options->header_last_line = options->header_line;
    if (end && *end == '-')
        end = parse_count(end + 1, &options->header_last_line);
    return options->is_headerless || (end && !*end && options->header_line > 0 &&
                                      options->header_last_line >= options->header_line);
}

static bool parse_repeated_header(const char *value, struct csv_options *options)
{
    bool is_data = strcmp(value, "data") == 0;

    options->repeated_header = is_data ? REPEATED_HEADER_DATA : REPEATED_HEADER_SKIP;
    return is_data || strcmp(value, "skip") == 0;
}

static bool parse_delimiter(const char *value, struct csv_options *options)
{
    if (strcmp(value, "tab") == 0 || strcmp(value, "\\t") == 0)
        value = "\t";
    else if (strcmp(value, "space") == 0)
        value = " ";
    options->delimiter = *value;
    return strlen(value) == 1 &&
           (ispunct((unsigned char)*value) || isblank((unsigned char)*value)) &&
           !strchr("\"#.+-", *value);
}

static bool parse_decimal_mark(const char *value, struct csv_options *options)
{
    options->decimal_mark = *value;
    return strcmp(value, ".") == 0 || strcmp(value, ",") == 0;
}

static bool parse_footer_line_count(const char *value, struct csv_options *options)
{
    const char *end = parse_count(value, &options->footer_line_count);

    options->has_footer_line_count = true;
    return end && !*end;
}

static bool apply_setting(const struct csv_setting *setting, struct csv_options *options,
                          struct error *error)
{
    static const struct {
        const char *name, *expected;
        bool (*parse)(const char *value, struct csv_options *options);
    } parsers[] = {
        {"header-row", "a line number from 1, a range such as 1-2, or none", parse_header_row},
        {"repeated-header", "skip or data", parse_repeated_header},
        {"delimiter", "tab, space or one punctuation character except \"#.+-", parse_delimiter},
        {"decimal", "'.' or ','", parse_decimal_mark},
        {"skip-footer", "a count of lines", parse_footer_line_count},
    };

    for (size_t i = 0; i < COUNT_OF(parsers); i++)
        if (strcmp(parsers[i].name, setting->name) == 0)
            return parsers[i].parse(setting->value, options) ||
                   fail(error, ERROR_BAD_REQUEST, "--%s: expected %s, got \"%s\"", setting->name,
                        parsers[i].expected, setting->value);
    return fail(error, ERROR_INTERNAL, "unknown table option \"%s\"", setting->name);
}

bool csv_options_configure(const struct csv_setting *settings, size_t count, bool is_for_manifest,
                           struct error *error)
{
    for (const struct csv_setting *setting = settings; setting < settings + count; setting++) {
        if (!apply_setting(setting, &(struct csv_options){}, error))
            return false;
        for (const struct csv_setting *earlier = settings; earlier < setting; earlier++)
            if (strcmp(earlier->name, setting->name) == 0 &&
                slice_equals(earlier->pattern, setting->pattern))
                return fail(error, ERROR_BAD_REQUEST,
                            "--%s is both \"%s\" and \"%s\" for the same files; restrict one of "
                            "them, as in --%s FILE=%s",
                            setting->name, earlier->value, setting->value, setting->name,
                            setting->value);
    }
    active_settings = settings;
    active_setting_count = count;
    is_manifest_default = is_for_manifest;
    return true;
}

static bool matches_pattern(const char *path, struct slice pattern)
{
    const char *slash = strrchr(path, '/');
    char glob[PATH_MAX];

    return slice_copy_to_buffer(pattern, glob, sizeof glob) &&
           (strcmp(glob, path) == 0 || fnmatch(glob, path, 0) == 0 ||
            (slash && fnmatch(glob, slash + 1, 0) == 0));
}

struct csv_options csv_options_get(const struct file *file)
{
    struct csv_options options = {};
    struct error ignored_error; /* csv_options_configure has validated the settings. */

    for (size_t i = 0; i < active_setting_count; i++)
        if (!active_settings[i].pattern.size && file->is_manifest == is_manifest_default)
            apply_setting(&active_settings[i], &options, &ignored_error);
    for (size_t i = 0; i < active_setting_count; i++)
        if (active_settings[i].pattern.size &&
            matches_pattern(file->path, active_settings[i].pattern))
            apply_setting(&active_settings[i], &options, &ignored_error);
    return options;
}

bool csv_fail_with_option_scope(struct error *error)
{
    if (is_manifest_default && strstr(error->message, " --"))
        error_append(error, "; for a file that a manifest references, write the option's value as "
                            "FILE=VALUE, and --no-header as --header-row FILE=none");
    return false;
}
