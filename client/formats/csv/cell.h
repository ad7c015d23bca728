/* cell.h: classifies and parses the text of one cell. No shared state. */
#ifndef CLIENT_FORMATS_CSV_CELL_H
#define CLIENT_FORMATS_CSV_CELL_H

#include "schema/error.h"

enum cell_kind {
    CELL_EMPTY,
    CELL_TEXT,
    CELL_VALUE_LIKE, /* Neither a number nor a plausible name: "NA", "[1.5]", "12%", a date. */
    CELL_NUMBER,     /* With either decimal mark. */
};

enum cell_kind csv_cell_classify(struct slice cell);

static inline bool csv_cell_kind_is_value(enum cell_kind kind)
{
    return kind == CELL_VALUE_LIKE || kind == CELL_NUMBER;
}

/* Returns the index of the trimmed cell in `keywords`, ignoring ASCII case, or -1. */
int csv_cell_find_keyword(struct slice cell, const char *const *keywords, size_t keyword_count);

/* Whether the cell is empty or a missing-value marker such as "NA", "null" or "#N/A". */
bool csv_cell_is_missing(struct slice cell);

/* Returns the only decimal mark with which the cell is a number, or '\0' if both or neither are
 * valid: ',' for "1,5", and '\0' for "1,234". */
char csv_cell_infer_decimal_mark(struct slice cell);

/* Whether `number` is formatted as programs print floats and spreadsheets do not: as "2.0", or with
 * more than 15 significant digits. */
bool csv_cell_is_printed_float(const char *number);

/* Returns the count of digits after the last point or comma. "1e-05" has one. */
size_t csv_cell_count_decimals(const char *number);

/* Returns the absolute value of `number` under a decimal mark that is valid for it. */
double csv_cell_get_magnitude(const char *number);

/* Parses a number whose `decimal_mark` is certain, so that "1,234" is not ambiguous. */
[[nodiscard]] bool csv_cell_parse_formatted_number(struct slice cell, char decimal_mark,
                                                   double *value);

/* Parses a number whose `decimal_mark` is '.', ',' or '\0' for unknown. Thousands separators are
 * accepted where they are unambiguous. Error messages do not include the cell's location. */
[[nodiscard]] bool csv_cell_parse_number(struct slice cell, char decimal_mark, double *value,
                                         struct error *error);

#endif
