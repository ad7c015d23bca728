#include "client/formats/csv/cell.h"

#include <ctype.h>
#include <float.h>
#include <math.h>
#include <strings.h>

#include "client/formats/csv/decimal.h"

constexpr size_t FORMATTED_NUMBER_BYTES_MAX = 400;

#define NO_BREAK_SPACE "\u00a0"
#define NARROW_NO_BREAK_SPACE "\u202f"
#define RIGHT_QUOTATION_MARK "\u2019"
#define MINUS_SIGN "\u2212"

static char get_other_mark(char decimal_mark)
{
    return decimal_mark == '.' ? ',' : '.';
}

static bool skip_prefix(const char **cursor, const char *prefix)
{
    bool is_match = strncmp(*cursor, prefix, strlen(prefix)) == 0;

    *cursor += is_match ? strlen(prefix) : 0;
    return is_match;
}

static size_t count_digits(const char *text)
{
    return strspn(text, "0123456789");
}

/* Skips a thousands separator that is followed by exactly three digits. An ASCII space is not
 * accepted, because it may separate two cells. */
static bool skip_thousands_separator(const char **cursor, char decimal_mark)
{
    const char *separators[] = {decimal_mark == '.' ? "," : ".", "'", NO_BREAK_SPACE,
                                NARROW_NO_BREAK_SPACE, RIGHT_QUOTATION_MARK};

    for (size_t i = 0; i < COUNT_OF(separators); i++) {
        const char *next = *cursor;
        if (skip_prefix(&next, separators[i]) && count_digits(next) == 3) {
            *cursor = next;
            return true;
        }
    }
    return false;
}

/* Accepts the signs, padding and thousands separators that spreadsheets write. */
bool csv_cell_parse_formatted_number(struct slice cell, char decimal_mark, double *value)
{
    char source[FORMATTED_NUMBER_BYTES_MAX], normalized[FORMATTED_NUMBER_BYTES_MAX];
    const char *cursor = source;
    size_t size = 0;

    if (!slice_copy_to_buffer(slice_trim(cell), source, sizeof source))
        return false;
    skip_prefix(&cursor, NO_BREAK_SPACE);
    if (skip_prefix(&cursor, "-") || skip_prefix(&cursor, MINUS_SIGN))
        normalized[size++] = '-';
    else if (skip_prefix(&cursor, "+") && *cursor == '-')
        return false;
    bool may_have_groups = *cursor != '0' && count_digits(cursor) >= 1 && count_digits(cursor) <= 3;
    do {
        while (isdigit((unsigned char)*cursor))
            normalized[size++] = *cursor++;
    } while (may_have_groups && skip_thousands_separator(&cursor, decimal_mark));
    while (*cursor && strcmp(cursor, NO_BREAK_SPACE) != 0)
        normalized[size++] = *cursor++;
    return decimal_parse(normalized, size, decimal_mark, value);
}

/* Whether the value depends on the decimal mark, as that of "1,234" or "1.234" does. */
static bool is_ambiguous_number(struct slice cell)
{
    double point_value, comma_value;

    return csv_cell_parse_formatted_number(cell, '.', &point_value) &&
           csv_cell_parse_formatted_number(cell, ',', &comma_value) &&
           (point_value < comma_value || point_value > comma_value);
}

char csv_cell_infer_decimal_mark(struct slice cell)
{
    double value;
    bool is_valid_with_point = csv_cell_parse_formatted_number(cell, '.', &value);

    if (is_valid_with_point == csv_cell_parse_formatted_number(cell, ',', &value))
        return '\0';
    return is_valid_with_point ? '.' : ',';
}

bool csv_cell_is_printed_float(const char *number)
{
    const char *mark = strpbrk(number, ".,");
    size_t digit_count = 0;

    for (const char *cursor = number + strcspn(number, "123456789");
         isdigit((unsigned char)*cursor) || cursor == mark; cursor++)
        digit_count += cursor != mark;
    return mark && (digit_count > DBL_DIG || strcmp(mark + 1, "0") == 0);
}

size_t csv_cell_count_decimals(const char *number)
{
    size_t count = strpbrk(number, "eE") != nullptr;

    for (const char *mark = number; (mark = strpbrk(mark, ".,"));)
        count = count_digits(++mark);
    return count;
}

double csv_cell_get_magnitude(const char *number)
{
    struct slice cell = slice_from_string(number);
    double value;

    return csv_cell_parse_formatted_number(cell, '.', &value) ||
                   csv_cell_parse_formatted_number(cell, ',', &value)
               ? fabs(value)
               : 0;
}

int csv_cell_find_keyword(struct slice cell, const char *const *keywords, size_t keyword_count)
{
    cell = slice_trim(cell);
    for (size_t i = 0; i < keyword_count; i++)
        if (cell.size == strlen(keywords[i]) &&
            strncasecmp(cell.bytes, keywords[i], cell.size) == 0)
            return (int)i;
    return -1;
}

bool csv_cell_is_missing(struct slice cell)
{
    static const char *const markers[] = {
        "",     "-",   "--",   "?",       "NA",      "N/A",   "<NA>",  "NaN",    "NaT",    "null",
        "None", "\\N", "#N/A", "#DIV/0!", "#VALUE!", "#NUM!", "#REF!", "#NAME?", "#NULL!",
    };

    return csv_cell_find_keyword(cell, markers, COUNT_OF(markers)) >= 0;
}

/* True for "12%", "$5", "[1.5]" and "tensor([-1.5])". */
static bool has_numeric_prefix(struct slice cell)
{
    char prefix[32];
    const char *cursor = prefix;

    if (!slice_copy_to_buffer(slice_truncate_utf8(cell, sizeof prefix - 1), prefix, sizeof prefix))
        return false;
    if (skip_prefix(&cursor, "np.") || skip_prefix(&cursor, "tensor") ||
        skip_prefix(&cursor, "array") || skip_prefix(&cursor, "tf.Tensor"))
        cursor += strcspn(cursor, "(");
    return isdigit((unsigned char)cursor[strspn(cursor, "([ $+-.'")]);
}

enum cell_kind csv_cell_classify(struct slice cell)
{
    double value;

    if (cell.size == 0)
        return CELL_EMPTY;
    if (decimal_parse(cell.bytes, cell.size, '.', &value) ||
        csv_cell_parse_formatted_number(cell, '.', &value) ||
        csv_cell_parse_formatted_number(cell, ',', &value))
        return CELL_NUMBER;
    return csv_cell_is_missing(cell) || has_numeric_prefix(cell) ? CELL_VALUE_LIKE : CELL_TEXT;
}

static bool fail_invalid_number(struct slice cell, char decimal_mark, struct error *error)
{
    char other_mark = get_other_mark(decimal_mark);
    double value;

    if (cell.size == 0)
        return fail(error, ERROR_BAD_REQUEST, "the cell is empty; add a value, or remove the row");
    error_set(error, ERROR_BAD_REQUEST, "\"%.*s\" ", SLICE_ARGS(cell));
    if (csv_cell_is_missing(cell))
        error_append(error, "is a missing value; replace it, or remove the row");
    else if (csv_cell_parse_formatted_number(cell, other_mark, &value))
        error_append(error, "has the decimal mark '%c', expected '%c'; use one decimal mark",
                     other_mark, decimal_mark);
    else if (has_numeric_prefix(cell) &&
             (cell.bytes[0] == '[' || isalpha((unsigned char)cell.bytes[0])))
        error_append(error, "is a printed array or tensor, which may have lost precision; write "
                            "float(x) for each value, or use numpy.save");
    else
        error_append(error, "is not a number; use a format such as -1.5 or 2e-3");
    return false;
}

bool csv_cell_parse_number(struct slice cell, char decimal_mark, double *value, struct error *error)
{
    bool is_mark_known = decimal_mark != '\0';

    if (!is_mark_known)
        decimal_mark = '.';
    if ((is_mark_known || !memchr(cell.bytes, decimal_mark, cell.size)) &&
        decimal_parse(cell.bytes, cell.size, decimal_mark, value))
        return true;
    if ((!is_mark_known || memchr(cell.bytes, get_other_mark(decimal_mark), cell.size)) &&
        is_ambiguous_number(cell))
        return fail(error, ERROR_BAD_REQUEST,
                    "\"%.*s\" is ambiguous: the %s may mark decimals or thousands; specify the "
                    "decimal mark with --decimal, or remove the thousands separators",
                    SLICE_ARGS(cell), memchr(cell.bytes, ',', cell.size) ? "comma" : "point");
    return csv_cell_parse_formatted_number(cell, decimal_mark, value) ||
           fail_invalid_number(cell, decimal_mark, error);
}
