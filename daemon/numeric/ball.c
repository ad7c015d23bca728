#include "daemon/numeric/ball.h"

#include <float.h>
#include <math.h>

static_assert(FLT_EVAL_METHOD == 0, "each operation must round to float64");

/* With u = 2^-53 and |low| <= u |high|, the rounding error of each operation below is less than
 * 16 u^2 relative to its operands (for a sum) or to its result. This is 64 u^2. */
constexpr double RELATIVE_ERROR = 0x1p-100;

/* Far above the underflow error of one operation (2^-1075), and not subnormal. */
constexpr double UNDERFLOW_ERROR = 0x1p-1000;

static const struct ball unbounded = {NAN, NAN, NAN};

struct ball ball_make(double high, double low, double radius)
{
    double sum = high + low, virtual_low = sum - high;

    return (struct ball){sum, (high - (sum - virtual_low)) + (low - virtual_low), radius};
}

struct ball ball_add(struct ball a, struct ball b)
{
    struct ball sum = ball_make(a.high, b.high, 0);

    return ball_make(sum.high, sum.low + (a.low + b.low),
                     a.radius + b.radius + RELATIVE_ERROR * (fabs(a.high) + fabs(b.high)));
}

struct ball ball_subtract(struct ball a, struct ball b)
{
    return ball_add(a, (struct ball){-b.high, -b.low, b.radius});
}

static bool is_exactly_zero(struct ball a)
{
    return a.high == 0 && a.radius == 0;
}

struct ball ball_multiply(struct ball a, struct ball b)
{
    double product = a.high * b.high;
    double propagated_error = a.radius * (fabs(b.high) + b.radius) + b.radius * fabs(a.high);

    if (product == 0 && (is_exactly_zero(a) || is_exactly_zero(b)))
        return (struct ball){};
    return ball_make(product, fma(a.high, b.high, -product) + (a.high * b.low + a.low * b.high),
                     propagated_error + RELATIVE_ERROR * fabs(product) + UNDERFLOW_ERROR);
}

static bool is_positive_with_margin(struct ball a)
{
    return isfinite(a.high) && a.high > 4 * a.radius;
}

struct ball ball_divide(struct ball a, struct ball b)
{
    if (!is_positive_with_margin(b))
        return unbounded;
    if (is_exactly_zero(a))
        return a;
    double quotient = a.high / b.high;
    double remainder = fma(-quotient, b.high, a.high) + a.low - quotient * b.low;
    /* The true divisor exceeds 3/4 of b.high, which the factor 2 covers. */
    double propagated_error = 2 * (a.radius + fabs(quotient) * b.radius + UNDERFLOW_ERROR) / b.high;
    return ball_make(quotient, remainder / b.high,
                     propagated_error + RELATIVE_ERROR * fabs(quotient) + UNDERFLOW_ERROR);
}

struct ball ball_sqrt(struct ball a)
{
    if (!is_positive_with_margin(a))
        return is_exactly_zero(a) ? a : unbounded;
    double root = sqrt(a.high);
    return ball_make(root, (fma(-root, root, a.high) + a.low) / (2 * root),
                     (a.radius + UNDERFLOW_ERROR) / root + RELATIVE_ERROR * root);
}

bool ball_try_round(struct ball a, double *rounded)
{
    /* Inflated to cover the rounding errors in the radius itself and in low + radius. Rounding is
     * monotonic, so if both endpoints round to `high`, the entire interval does. */
    double radius = 2 * a.radius + RELATIVE_ERROR * fabs(a.high);

    *rounded = a.high;
    return isfinite(a.high) && a.high + (a.low + radius) == a.high &&
           a.high + (a.low - radius) == a.high;
}
