/* JSON and JSON Lines, including Python's NaN and Infinity. docs/files.md has the layouts.
 *
 *     columns -> scanner     read inputs
 *     records                read manifest records */
#include <ctype.h>

#include "client/formats/json/columns.h"
#include "client/formats/json/records.h"
#include "client/formats/json/scanner.h"

constexpr size_t PROBE_BYTES = 1024;

/* Whether the scanner is at anything but a word that is not a JSON value. */
static bool starts_with_value(struct json_scanner scanner)
{
    static const char *const literals[] = {"NaN", "Infinity", "null", "true", "false"};
    struct slice word;

    return !isalpha(json_scanner_peek(&scanner)) ||
           (json_scanner_read_scalar(&scanner, nullptr, &word, &(struct error){}) &&
            slice_find_index(word, literals, COUNT_OF(literals)) >= 0);
}

/* Delimited text may also start with a bracket: a GUID in braces, or a header such as "[kg],[m]" or
 * "[1],[2]". */
static bool starts_as_json(struct slice contents)
{
    struct slice probe = slice_truncate_utf8(contents, PROBE_BYTES);
    struct json_scanner scanner = {probe.bytes, probe.bytes + probe.size};
    int first = json_scanner_peek(&scanner);
    struct json_scanner inner = {scanner.pointer + (first != EOF), scanner.end};

    if (first != '[')
        return first == '{' && json_scanner_peek(&inner) == '"';
    if (!starts_with_value(inner))
        return false;
    if (!json_scanner_skip_value(&scanner, &(struct error){}))
        return true; /* Longer than the probe, or malformed. */
    const char *value_end = scanner.pointer;
    if (json_scanner_peek(&scanner) == EOF)
        return true;
    /* Lines such as "[1.23]" are NumPy's printed rows, which have lost precision. */
    return memchr(value_end, '\n', (size_t)(scanner.pointer - value_end)) &&
           memchr(probe.bytes, ',', (size_t)(value_end - probe.bytes));
}

static bool detect_json(const struct file *file)
{
    return file->is_manifest ? json_has_records(file->contents) : starts_as_json(file->contents);
}

const struct file_format json_format = {
    .name = "JSON",
    .detect = detect_json,
    .open = json_open_columns,
    .read = json_read_columns,
    .is_table = true,
    .open_records = json_open_records,
};
