#include "daemon/metric/definition.h"

#include <math.h>

struct number finish_mean(const struct totals *totals)
{
    return number_divide(totals->sums[0], totals->count);
}

struct number finish_root_mean(const struct totals *totals)
{
    return number_sqrt(finish_mean(totals));
}

struct reference_result compute_reference_mean(const struct reference_totals *totals)
{
    long double mean = totals->sums[0] / totals->count;

    return reference_make_result(mean, mean, totals->term_count);
}

struct reference_result compute_reference_root_mean(const struct reference_totals *totals)
{
    long double root = sqrtl(totals->sums[0] / totals->count);

    return reference_make_result(root, root, totals->term_count);
}

struct number compute_total_squares(struct number sum, struct number squares, struct number count)
{
    return number_subtract(squares, number_divide(number_multiply(sum, sum), count));
}

long double compute_reference_total_squares(long double sum, long double squares, long double count)
{
    return squares - sum * sum / count;
}
