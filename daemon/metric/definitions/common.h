/* common.h: the shared declarations and macros of the files in this directory.
 *
 * Each file defines one metric family: its finish steps, scalar reference functions and release
 * controls. definitions.def registers the metrics. */
#ifndef DAEMON_METRIC_DEFINITIONS_COMMON_H
#define DAEMON_METRIC_DEFINITIONS_COMMON_H

#include <float.h>
#include <math.h>

#include "daemon/metric/controls.h"
#include "daemon/metric/definition.h"
#include "daemon/metric/moments.h"
#include "schema/adapter.h"

#define DEFINITION(name) extern const struct definition name##_definition;
#include "daemon/metric/definitions/definitions.def"
#undef DEFINITION

#define CONTROLS(array) .controls = (array), .control_count = COUNT_OF(array)

/* Initializers of a float64 `struct array`. */
#define DATA_AND_SIZE(...) \
    (const char *)(const double[]){__VA_ARGS__}, sizeof((double[]){__VA_ARGS__})
#define LENGTH(...) (sizeof((double[]){__VA_ARGS__}) / sizeof(double))
#define VECTOR(...) {DTYPE_FLOAT64, {1, {LENGTH(__VA_ARGS__)}}, DATA_AND_SIZE(__VA_ARGS__)}
#define MATRIX(column_count, ...)                               \
    {DTYPE_FLOAT64,                                             \
     {2, {LENGTH(__VA_ARGS__) / (column_count), column_count}}, \
     DATA_AND_SIZE(__VA_ARGS__)}
#define COLUMN(...) MATRIX(1, __VA_ARGS__)

/* 19 rows fill the widest SIMD vector twice and leave a tail. */
#define ASCENDING VECTOR(1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18, 19)
#define DESCENDING VECTOR(19, 18, 17, 16, 15, 14, 13, 12, 11, 10, 9, 8, 7, 6, 5, 4, 3, 2, 1)

/* For rounding ties, which need the exact kernel: 16 rows fill its widest vector twice. */
#define REPEAT_4(...) __VA_ARGS__, __VA_ARGS__, __VA_ARGS__, __VA_ARGS__
#define CONSTANT_16(value) VECTOR(REPEAT_4(REPEAT_4(value)))

#endif
