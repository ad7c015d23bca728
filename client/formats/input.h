/* input.h: reads arrays, observation ids and column fingerprints from files.
 *
 * A spec is `f.npy`, `f.npz:KEY`, `f.safetensors:KEY`, `TABLE:COLUMN`, or `-` and `-:COLUMN` for
 * standard input. The format is detected from the contents (file_format.h). COLUMN is a header
 * name, a position such as `#0`, or a list such as `a,b,c`. docs/files.md has the rules.
 *
 * Results are valid until `zone` is cleared. Large results are mapped from the file or from an
 * unlinked temporary file, so they use little anonymous memory. Error messages include the path. */
#ifndef CLIENT_FORMATS_INPUT_H
#define CLIENT_FORMATS_INPUT_H

#include "client/formats/file_format.h"
#include "client/formats/fingerprint.h"
#include "schema/ids.h"

constexpr size_t INPUTS_MAX = 32;

enum input_kind {
    INPUT_VALUES, /* One column of a table has shape (n,), and d columns have shape (n, d). */
    INPUT_MATRIX, /* A table has shape (n, d). Without a header, the default is all columns. */
    INPUT_IDS,    /* Several columns are a composite key (key_encoding.h). */
    INPUT_FINGERPRINTS,
};

struct input {
    const char *spec;   /* nullptr for an absent input. */
    const char *column; /* If set, overrides the column or key in `spec`. */
    enum input_kind kind;
    bool from_text; /* A result: parsed from text, so the original shape and dtype are unknown. */

    /* Set by inputs_open. */
    struct input_file *file; /* Shared by the inputs that have the same path. */
    const char *selector;    /* `column`, or else the column in `spec`, or else nullptr. */
    const size_t *columns;   /* Indexes into file->columns. */
    size_t column_count;

    /* Set by inputs_load. */
    struct array array; /* In C order, with the stored shape and dtype; float64 from text. */
    struct ids ids;     /* For INPUT_IDS. */
    struct fingerprint *fingerprints; /* For INPUT_FINGERPRINTS: one for each of `columns`. */
};

static inline bool input_has_values(const struct input *input)
{
    return input->kind == INPUT_VALUES || input->kind == INPUT_MATRIX;
}

/* Opens each distinct file of at most INPUTS_MAX inputs once, and selects their columns. An input
 * without a selector takes the only column that is neither selected by another input nor an index.
 * Relative paths are resolved against `base_directory`, or the working directory if it is nullptr.
 */
[[nodiscard]] bool inputs_open(struct input *inputs, size_t count, const char *base_directory,
                               msgpack_zone *zone, struct error *error);

/* Sets the columns of an input that has a `file` and a `selector`. The error has no path. */
[[nodiscard]] bool input_select_columns(struct input *input, msgpack_zone *zone,
                                        struct error *error);

/* Reads the inputs that have a `file`, with one pass over each file. An open file can be read any
 * number of times, also by inputs without a `spec` whose `file` and `columns` the caller has set.
 * If any ids are strings, all are converted to strings. */
[[nodiscard]] bool inputs_load(struct input *inputs, size_t count, msgpack_zone *zone,
                               struct error *error);

/* Calls inputs_open and inputs_load. */
[[nodiscard]] bool inputs_read(struct input *inputs, size_t count, const char *base_directory,
                               msgpack_zone *zone, struct error *error);

/* Whether `names`, one metric name or a list of them, contains "multi-output" in any letter case.
 * The target and prediction of such a metric are read as INPUT_MATRIX. */
bool metric_name_is_multi_output(struct slice names);

#endif
