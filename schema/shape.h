/* shape.h: the dimensions of an array, as received in a request or logged for an import. */
#ifndef SCHEMA_SHAPE_H
#define SCHEMA_SHAPE_H

#include "schema/format.h"
#include "schema/limits.h"

/* In a logged shape, a first axis of unknown length. */
constexpr int64_t AXIS_ANY = -1;

struct shape {
    int ndim;
    int64_t axes[SHAPE_AXES_MAX];
};

bool shape_equals(const struct shape *a, const struct shape *b);

/* Stores the number of elements. Fails on a negative axis or a count of 2^60 or more. */
[[nodiscard]] bool shape_count_elements(const struct shape *shape, uint64_t *count);

/* Formats a Python tuple: "()", "(3,)", "(3, 1)". */
struct short_string format_shape(const struct shape *shape);

/* Parses "[3,1]", "(3, 1)", "(3,)", "(2L,)", "torch.Size([3, 1])" or "3x1". A first axis of -1 or
 * None is AXIS_ANY. */
[[nodiscard]] bool shape_parse(struct slice text, struct shape *shape);

#endif
