/* npy.h: NumPy's .npy format, versions 1 to 3. Pickled contents are never loaded. */
#ifndef CLIENT_FORMATS_NPY_H
#define CLIENT_FORMATS_NPY_H

#include <stdio.h>

#include "schema/array.h"

/* Parses a complete .npy file into a little-endian array in C order, which borrows from `contents`
 * and `zone`. */
[[nodiscard]] bool npy_parse(struct slice contents, msgpack_zone *zone, struct array *array,
                             struct error *error);

/* Checks the header in `prefix`, the first bytes of a .npy file, against the file's size. */
[[nodiscard]] bool npy_check_header(struct slice prefix, size_t file_size, msgpack_zone *zone,
                                    struct error *error);

/* Writes `array` and flushes `file`. NumPy has no bfloat16, so that dtype is widened to float32. */
[[nodiscard]] bool npy_write(FILE *file, const struct array *array, struct error *error);

#endif
