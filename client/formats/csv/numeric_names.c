#include "client/formats/csv/numeric_names.h"

#include <math.h>

constexpr size_t MANY_DECIMALS = 10;
constexpr double FAR_RATIO = 5;

/* How a number contrasts with the cells below it, ignoring repetitions of its row. */
struct column_contrast {
    double magnitude;
    size_t
        extra_decimal_count; /* Summed over the cells below, or 0 if one has no extra decimals. */
    bool is_far;             /* It is much larger or much smaller than all of them. */
};

static struct column_contrast compare_column(const struct csv_sample *sample,
                                             const struct sampled_row *first, size_t column)
{
    const char *number = first->row.cells[column].bytes;
    struct column_contrast contrast = {.magnitude = csv_cell_get_magnitude(number)};
    size_t decimal_count = csv_cell_count_decimals(number), row_count = 0;
    double minimum = INFINITY, maximum = 1;
    bool is_rounder = true;

    for (const struct sampled_row *row = first + 1; row < sample->end; row++) {
        if (row->is_comment || column >= row->row.cell_count || row->kinds[column] != CELL_NUMBER ||
            csv_row_starts_with(&row->row, first->row.cells, first->row.cell_count))
            continue;
        const char *other = row->row.cells[column].bytes;
        is_rounder &= csv_cell_count_decimals(other) > decimal_count;
        contrast.extra_decimal_count =
            is_rounder
                ? contrast.extra_decimal_count + csv_cell_count_decimals(other) - decimal_count
                : 0;
        minimum = fmin(minimum, csv_cell_get_magnitude(other));
        maximum = fmax(maximum, csv_cell_get_magnitude(other));
        row_count++;
    }
    contrast.is_far =
        row_count > 1 && contrast.magnitude > 0 &&
        (contrast.magnitude > FAR_RATIO * maximum || contrast.magnitude * FAR_RATIO < minimum);
    return contrast;
}

bool csv_may_be_numeric_names(const struct csv_sample *sample, const struct sampled_row *first,
                              bool is_below_header)
{
    size_t rounder_count = 0, outlier_count = 0;
    bool is_integral = true, is_increasing = true;
    double previous = -1;

    for (size_t i = 0; i < first->row.cell_count; i++) {
        if (first->kinds[i] != CELL_NUMBER)
            continue;
        struct column_contrast contrast = compare_column(sample, first, i);
        bool is_systematic = is_below_header ? sample->has_printed_floats
                                             : contrast.extra_decimal_count >= MANY_DECIMALS ||
                                                   first->has_default_names;
        bool is_rounder = contrast.extra_decimal_count > 0 && (is_systematic || contrast.is_far);
        rounder_count += is_rounder;
        outlier_count += is_rounder || contrast.is_far;
        is_integral &= !strpbrk(first->row.cells[i].bytes, ".,");
        is_increasing &= contrast.magnitude > previous;
        previous = contrast.magnitude;
    }
    return (is_integral && rounder_count > is_below_header) ||
           (!is_below_header && is_increasing && outlier_count > 1);
}
