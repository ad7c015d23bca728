/* ball.h: ball arithmetic on double-double numbers.
 *
 * The true value is within `radius` of high + low. An operation that overflows, or cannot bound its
 * result, returns a non-finite ball, and so does every operation on a non-finite ball. */
#ifndef DAEMON_NUMERIC_BALL_H
#define DAEMON_NUMERIC_BALL_H

struct ball {
    double high, low, radius;
};

/* The ball centred on high + low. The two doubles need not be normalized. */
struct ball ball_make(double high, double low, double radius);

struct ball ball_add(struct ball a, struct ball b);
struct ball ball_subtract(struct ball a, struct ball b);
struct ball ball_multiply(struct ball a, struct ball b);

/* The result is non-finite unless the divisor, or the radicand, is positive by a margin of several
 * radii. A dividend or radicand of exactly 0 yields exactly 0. */
struct ball ball_divide(struct ball a, struct ball b);
struct ball ball_sqrt(struct ball a);

/* Returns true if every value in the ball rounds to the same finite double, `*rounded`. */
[[nodiscard]] bool ball_try_round(struct ball a, double *rounded);

#endif
