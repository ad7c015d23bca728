/* pair_view.h: reads a pair with valid shapes, dtypes and ids as blocks of float64.
 *
 * The adapters are applied one block at a time, so no array is copied in full. An integer that
 * float64 cannot represent exactly is read as NaN, which propagates to every sum and so needs no
 * separate validation pass. */
#ifndef DAEMON_METRIC_PAIR_VIEW_H
#define DAEMON_METRIC_PAIR_VIEW_H

#include "daemon/metric/statistic.h"
#include "schema/array.h"

struct pair_view {
    const struct array *target, *prediction;
    const struct array *weights; /* nullptr if there are none. */
    /* The array row of each row of the view, or nullptr for the identity. */
    const uint32_t *target_rows; /* Also of the weights. */
    const uint32_t *prediction_rows;
    size_t row_count, column_count;
    bool is_multi_output;
};

/* Storage for values that cannot be read in place. */
struct block_buffer {
    double values[3 * BLOCK_ROWS_MAX];
};

/* The result points into the arrays or into `buffer`. */
struct block pair_view_read_block(const struct pair_view *pair, size_t column, size_t first_row,
                                  struct block_buffer *buffer);

/* Reads a whole column, in place if possible. Free `*storage` afterwards, also on failure. Fails
 * only if memory allocation fails. */
[[nodiscard]] bool pair_view_read_rows(const struct pair_view *pair, size_t column,
                                       struct rows *rows, double **storage);

double pair_view_read_target(const struct pair_view *pair, size_t column, size_t row);
double pair_view_read_prediction(const struct pair_view *pair, size_t column, size_t row);

/* These two read a float or integer array by flat index. The returned pointer is into the array or
 * into `buffer`, which must have a capacity of `count`. */
double read_array_value(const struct array *array, size_t index);
const unaligned_double *read_array_values(const struct array *array, size_t first_index,
                                          size_t count, double *buffer);

#endif
