#include "daemon/numeric/number.h"

#include <math.h>
#include <stdlib.h>

#include "daemon/numeric/rounding.h"

mpq_ptr rational_pool_allocate(struct rational_pool *pool)
{
    if (pool->used_count == POOL_RATIONALS_MAX) /* A formula's release controls detect this. */
        abort();
    if (pool->used_count == pool->initialized_count)
        mpq_init(pool->values[pool->initialized_count++]);
    return pool->values[pool->used_count++];
}

void rational_pool_free(struct rational_pool *pool)
{
    while (pool->initialized_count > 0)
        mpq_clear(pool->values[--pool->initialized_count]);
}

struct number number_make(struct rational_pool *pool, double value)
{
    if (!pool)
        return (struct number){.ball.high = value};
    mpq_ptr exact = rational_pool_allocate(pool);
    mpq_set_d(exact, value);
    return (struct number){.pool = pool, .exact = exact};
}

struct number number_make_count(struct rational_pool *pool, uint64_t count)
{
    if (!pool)
        return number_make(pool, (double)count);
    mpq_ptr exact = rational_pool_allocate(pool);
    mpq_set_ui(exact, count, 1);
    return (struct number){.pool = pool, .exact = exact};
}

static inline struct number apply_operation(struct number a, struct number b,
                                            struct ball operate_on_balls(struct ball, struct ball),
                                            void operate_exactly(mpq_ptr, mpq_srcptr, mpq_srcptr))
{
    if (!a.pool)
        return (struct number){.ball = operate_on_balls(a.ball, b.ball)};
    if (!a.exact || !b.exact)
        return (struct number){.pool = a.pool};
    mpq_ptr result = rational_pool_allocate(a.pool);
    operate_exactly(result, a.exact, b.exact);
    return (struct number){.pool = a.pool, .exact = result};
}

struct number number_add(struct number a, struct number b)
{
    return apply_operation(a, b, ball_add, mpq_add);
}

struct number number_subtract(struct number a, struct number b)
{
    return apply_operation(a, b, ball_subtract, mpq_sub);
}

struct number number_multiply(struct number a, struct number b)
{
    return apply_operation(a, b, ball_multiply, mpq_mul);
}

struct number number_divide(struct number a, struct number b)
{
    if (b.exact && mpq_sgn(b.exact) == 0)
        b.exact = nullptr;
    return apply_operation(a, b, ball_divide, mpq_div);
}

struct number number_sqrt(struct number a)
{
    if (!a.pool)
        return (struct number){.ball = ball_sqrt(a.ball)};
    a.is_root = true;
    return a;
}

struct number number_divide_by_sqrt(struct number a, struct number b)
{
    if (!a.pool)
        return number_divide(a, number_sqrt(b));
    struct number sign = number_make(a.pool, a.exact && mpq_sgn(a.exact) < 0 ? -1 : 1);
    return number_sqrt(number_divide(number_multiply(number_multiply(a, a), sign), b));
}

double number_round(struct number a)
{
    if (!a.exact)
        return NAN;
    return a.is_root ? round_rational_sqrt(a.exact) : round_rational(a.exact);
}

bool number_try_round(struct number a, double *rounded)
{
    if (!a.pool)
        return ball_try_round(a.ball, rounded);
    *rounded = number_round(a);
    return true;
}
