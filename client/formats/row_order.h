/* row_order.h: finds evidence that two files have their rows in different orders.
 *
 * An id column is a pandas index, or a column named `id` or `index` that is not scored. It is
 * evidence if it differs at all. Any other column that both files have is evidence if it has the
 * same values in another order. Columns are compared by fingerprint, in the pass that reads the
 * values: row_comparison_plan, then inputs_load, then row_comparison_find_conflict. */
#ifndef CLIENT_FORMATS_ROW_ORDER_H
#define CLIENT_FORMATS_ROW_ORDER_H

#include "client/formats/input.h"

/* Consecutive columns. Only an index of several levels has more than one. */
struct column_range {
    size_t first, count;
};

/* A file, and the use that one request makes of its columns. */
struct compared_file {
    struct input fingerprints; /* Of the columns that the comparisons need. */
    const struct input *values;

    /* Private. */
    bool *is_scored;
    size_t *columns;           /* The storage of fingerprints.columns. */
    size_t *fingerprint_index; /* For each column, or SIZE_MAX. */
};

/* In order of precedence. */
enum column_role {
    ROLE_ID,
    ROLE_UNMATCHED_ID, /* Id columns of different names. A row counter among them is not an id. */
    ROLE_INDEX,
    ROLE_SHARED,
};

struct column_match {
    enum column_role role;
    struct column_range columns[2]; /* In each of the two files. */
};

struct row_comparison {
    struct compared_file *files[2];
    struct column_match *matches;
    size_t match_count;
};

/* `values` is an open input. `inputs` are all the inputs of the request. */
[[nodiscard]] bool compared_file_init(struct compared_file *file, const struct input *values,
                                      const struct input *inputs, size_t input_count,
                                      msgpack_zone *zone, struct error *error);

/* Returns the column named `id`, else the pandas index, else the column named `index`, else none.
 */
struct column_range compared_file_find_ids(const struct compared_file *file);

/* Finds an unscored column that may identify the rows, alone or with others: it has distinct
 * values, and no fractions. *candidate is empty if there is none, or if the file has a column named
 * `id`. Reads the file, and replaces its `fingerprints`. */
[[nodiscard]] bool compared_file_find_key_candidate(struct compared_file *file,
                                                    struct column_range *candidate,
                                                    msgpack_zone *zone, struct error *error);

/* Matches the columns of two files, and adds them to each file's `fingerprints`. */
[[nodiscard]] bool row_comparison_plan(struct row_comparison *comparison, struct compared_file *a,
                                       struct compared_file *b, msgpack_zone *zone,
                                       struct error *error);

/* Returns the first match of `role`, or nullptr. */
const struct column_match *row_comparison_find_match(const struct row_comparison *comparison,
                                                     enum column_role role);

/* Returns the first match of `role` that is evidence, or nullptr. */
const struct column_match *row_comparison_find_conflict(const struct row_comparison *comparison,
                                                        enum column_role role);

/* Whether `match` is a shared column that is evidence, and whose values may identify rows. */
bool row_comparison_is_reordered_key(const struct row_comparison *comparison,
                                     const struct column_match *match);

/* Whether a fingerprinted column could be read. */
bool compared_file_is_readable(const struct compared_file *file, size_t column);

/* Whether the fingerprinted `columns` number the rows as pandas or R does by default. */
bool compared_file_has_row_counter(const struct compared_file *file, struct column_range columns);

#endif
