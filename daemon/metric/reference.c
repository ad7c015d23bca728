#include "daemon/metric/reference.h"

#include <float.h>
#include <math.h>

/* With u = 2^-53, a sum of n non-negative terms has a relative error of at most (n + 3) u, and the
 * quotient of two such sums at most (2n + 4) u. Rounding the score and `value` adds 2u, or 2^-1074
 * if they are subnormal. */
struct reference_result reference_make_result(long double value, long double error_scale,
                                              uint64_t term_count)
{
    if (!isfinite(value))
        return (struct reference_result){NAN, NAN};
    /* The reference may round above DBL_MAX although the score does not. */
    double clamped = fabsl(value) > DBL_MAX ? copysign(DBL_MAX, (double)value) : (double)value;
    double tolerance = (double)(error_scale * (term_count + 8) * DBL_EPSILON) + DBL_TRUE_MIN;
    return (struct reference_result){clamped, tolerance};
}

bool reference_matches_score(struct reference_result reference, double score)
{
    return fabs(score - reference.value) <= reference.tolerance;
}
