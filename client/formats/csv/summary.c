#include "client/formats/csv/summary.h"

#include <float.h>
#include <math.h>

/* Evidence is measured in decimal digits: a coincidence of d digits has a probability near 10^-d.
 */
constexpr double EVIDENCE_DIGITS_MIN = 4;
constexpr size_t ROWS_WITHOUT_ID_MIN = 3;              /* Counts the last row. */
constexpr size_t ROWS_MIN = 4;                         /* So that 1.1, 2.2, 3.3 is data. */
constexpr double RELATIVE_TOLERANCE = 8 * FLT_EPSILON; /* The total may be a float32. */
constexpr double NO_MATCH = -INFINITY;

/* Returns the value of the last non-zero digit: 0.01 for 1.25, and 100 for 300. */
static double get_last_digit_unit(double value)
{
    char text[32];
    int precision = 0;

    do
        snprintf(text, sizeof text, "%.*e", precision, value);
    while (strtod(text, nullptr) != value && ++precision < DBL_DECIMAL_DIG);
    return pow(10, (double)(strtol(strchr(text, 'e') + 1, nullptr, 10) - precision));
}

/* Returns the evidence that the last of `count` values, which are `stride` apart, is the sum or the
 * mean of the others, or NO_MATCH. */
static double measure_evidence(const double *values, size_t count, size_t stride)
{
    double last = values[(count - 1) * stride], term_count = (double)(count - 1);
    double sum = 0, absolute_sum = 0, distance_sum = 0;
    size_t nonzero_count = 0;
    bool is_extreme = true;

    for (size_t i = 0; i < count - 1; i++) {
        double value = values[i * stride];
        sum += value;
        absolute_sum += fabs(value);
        distance_sum += fabs(value - last);
        nonzero_count += value != 0;
        is_extreme &= fabs(value) < fabs(last);
    }
    if (!isfinite(distance_sum))
        return NO_MATCH;
    double unit = get_last_digit_unit(last);
    /* "61.00" has the precision of the value above it. Integers are exact. */
    double precision = unit < 1 ? unit : get_last_digit_unit(values[(count - 2) * stride]);
    double rounding_error = precision < 1 ? precision / 2 : 0;
    /* A spreadsheet writes rounded terms, and the total of the unrounded terms. */
    double sum_tolerance =
        2 * rounding_error * sqrt(term_count) + RELATIVE_TOLERANCE * absolute_sum;
    double mean_tolerance = rounding_error + RELATIVE_TOLERANCE * absolute_sum / term_count;
    bool is_sum = fabs(sum - last) <= sum_tolerance;
    if (!is_sum && fabs(sum / term_count - last) > mean_tolerance)
        return NO_MATCH;
    double resolution = fmax(unit, is_sum ? sum_tolerance : mean_tolerance);
    double digits = log10(fmax(1, distance_sum / term_count / resolution));
    /* With each further term, an ordinary value is less likely to be as large as the sum. */
    return digits + (is_sum && is_extreme && nonzero_count ? (double)(nonzero_count - 1) : 0);
}

bool csv_check_summary_values(const struct csv_query *query, struct error *error)
{
    const struct csv_table *table = query->table;
    double evidence = 0;
    bool has_values = false;

    for (size_t i = 0; table->last_row && i < query->input_count; i++) {
        const struct input *input = query->inputs[i];
        size_t row_count = (size_t)input->array.shape.axes[0];
        if (!input_has_values(input) ||
            row_count < (table->lacks_last_id ? ROWS_WITHOUT_ID_MIN : ROWS_MIN))
            continue;
        has_values = true;
        for (size_t j = 0; j < input->column_count && evidence >= 0; j++)
            evidence += measure_evidence((const double *)input->array.data + j, row_count,
                                         input->column_count);
    }
    if (!has_values || evidence < (table->lacks_last_id ? 0 : EVIDENCE_DIGITS_MIN))
        return true;
    return csv_table_fail_summary_row(table, "equals their sum or mean", error);
}
