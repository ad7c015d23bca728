/* file_format.h: the interface of a file format, and format detection.
 *
 * To add a format, define a `const struct file_format` in a new source file and add its row to
 * file_formats.def. A format of inputs sets `open` and `read`, and a format of manifests sets
 * `open_records`. A wrapper, such as a compression format, sets only `unwrap`.
 * Results may borrow from the file's contents and from
 * `zone`. Error messages do not include the path, which the caller adds. */
#ifndef CLIENT_FORMATS_FILE_FORMAT_H
#define CLIENT_FORMATS_FILE_FORMAT_H

#include <stdio.h>

#include "client/formats/file.h"
#include "client/formats/names.h"

struct input;          /* input.h */
struct record_options; /* record.h */
struct record_reader;

/* An open file of inputs. Its "columns" are the columns of a table or the arrays of an archive. */
struct input_file {
    struct file file;
    const struct file_format *format;

    /* Set by the format's `open`. */
    struct name_list columns;
    /* The first `index_count` columns are a stored pandas index, one for each level. Columns that
     * are an index by their name, which is empty or "Unnamed: 0", are added after `open`. */
    size_t index_count;
    bool is_headerless;       /* A table whose columns have no names. */
    bool has_r_row_names;     /* The index may be R's, whose default is 1, 2, ... */
    bool has_undefined_order; /* The order of the rows is arbitrary, as in a nested directory. */
    void *state;              /* The format's own. Clearing the zone frees it. */
};

struct file_format {
    const char *name;
    bool (*detect)(const struct file *file);

    /* Lists the columns. `expected_names` are selectors, which may identify the header. */
    bool (*open)(struct input_file *file, const struct slice *expected_names,
                 size_t expected_name_count, msgpack_zone *zone, struct error *error);

    /* Reads input->columns for each input, in one pass. May be called repeatedly.
     *
     *   INPUT_VALUES, INPUT_MATRIX  Sets `array` and `from_text`.
     *   INPUT_IDS                   Has one column. Sets `ids`, or `array` for the caller to
     * convert. INPUT_FINGERPRINTS          Adds every row of columns[i] to fingerprints[i], and
     * accepts any value. It may skip a column of a nested type. */
    bool (*read)(const struct input_file *file, struct input *const *inputs, size_t input_count,
                 msgpack_zone *zone, struct error *error);

    /* Otherwise the file holds arrays: `read` gets one column for each input, sets only `array`,
     * and never gets INPUT_FINGERPRINTS. */
    bool is_table;

    /* If set, writes one line without a newline: which lines `read` did not take as data. */
    void (*write_layout)(const struct input_file *file, FILE *stream);

    /* Opens the file as a sequence of records, for a manifest. Clearing `zone` frees *reader. */
    bool (*open_records)(const struct file *file, const struct record_options *options,
                         msgpack_zone *zone, struct record_reader **reader, struct error *error);

    /* Replaces file->contents with the wrapped contents. */
    bool (*unwrap)(struct file *file, msgpack_zone *zone, struct error *error);
};

#define FILE_FORMAT(format) extern const struct file_format format;
#include "client/formats/file_formats.def"
#undef FILE_FORMAT

/* Loads file->path, removes its wrappers and returns its data format, which has `open_records` if
 * file->is_manifest and `read` otherwise. Returns nullptr on failure. */
[[nodiscard]] const struct file_format *file_format_open(struct file *file, msgpack_zone *zone,
                                                         struct error *error);

#endif
