#include "daemon/numeric/ranks.h"

#include <stdlib.h>

#include "daemon/numeric/radix_sort.h"

bool compute_centered_ranks(const unaligned_double *values, size_t count, double *ranks)
{
    struct keyed_row *rows = sort_rows_by_value(values, count);

    if (!rows)
        return false;
    for (size_t first = 0, end; first < count; first = end) {
        end = find_tie_end(rows, first, count);
        for (size_t i = first; i < end; i++)
            ranks[rows[i].row] = (double)first - (double)(count - end);
    }
    free(rows);
    return true;
}
