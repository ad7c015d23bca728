/* broadcast.h: NumPy's broadcasting rule, for refusal messages and diagnoses. */
#ifndef DAEMON_METRIC_BROADCAST_H
#define DAEMON_METRIC_BROADCAST_H

#include "schema/shape.h"

/* Stores the shape of a - b. Returns false if the shapes are not broadcastable. */
[[nodiscard]] bool broadcast_shapes(const struct shape *a, const struct shape *b,
                                    struct shape *result);

#endif
