/* sample.h: the first rows of a table, split at one candidate separator and classified. */
#ifndef CLIENT_FORMATS_CSV_SAMPLE_H
#define CLIENT_FORMATS_CSV_SAMPLE_H

#include "client/formats/csv/cell.h"
#include "client/formats/csv/options.h"
#include "client/formats/csv/reader.h"

constexpr size_t SAMPLE_ROWS_MAX = 128;

/* A table's text, without the lines that its options exclude. */
struct csv_source {
    struct source_position start;
    const char *end;
    struct csv_options options;
};

struct sampled_row {
    struct csv_row row; /* The cells are trimmed and NUL-terminated, without a comment's '#'. */
    struct source_position end;
    enum cell_kind *kinds; /* One for each cell. */
    size_t number_count;
    size_t value_count; /* Numbers and value-like cells. */
    bool is_comment;
    bool is_above_row_names; /* An empty first cell was added, to name R's row names. */
    bool has_decimal_comma;  /* A number has one, as "1,5" does. */
    bool has_default_names;  /* The values are 0, 1, ..., like pandas' default column names. */
    bool has_unspaced_comma; /* As in "y,p". The comma in "mass, kg" may be punctuation. */
};

/* Omits blank rows. After the first row, keeps only the last of consecutive comments. */
struct csv_sample {
    char separator;
    struct sampled_row rows[SAMPLE_ROWS_MAX], *end;
    /* A row with the most common cell count, or nullptr if every row is a comment. */
    const struct sampled_row *typical;
    bool *is_value_column;   /* For each cell of `typical`. */
    bool is_all_values;      /* No column contains text. */
    bool has_printed_floats; /* See csv_cell_is_printed_float. */
};

/* Fills *sample, which borrows from `source` and `zone`. Fails at a row that cannot be parsed,
 * leaving a valid sample of the preceding rows. */
[[nodiscard]] bool csv_sample_read(const struct csv_source *source, char separator,
                                   msgpack_zone *zone, struct csv_sample *sample,
                                   struct error *error);

/* The following functions require sample->typical. */

/* Whether `row` is not a comment and has exactly the typical cell count. */
bool csv_sample_is_regular_row(const struct csv_sample *sample, const struct sampled_row *row);

/* Whether `row` has the typical cell count, ignoring trailing empty cells. */
bool csv_sample_has_typical_width(const struct csv_sample *sample, const struct sampled_row *row);

/* Whether `row` is not a comment, and has a value and no text in the value columns. */
bool csv_sample_is_data_row(const struct csv_sample *sample, const struct sampled_row *row);

#endif
