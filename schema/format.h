/* format.h: formats numbers and bytes as short strings, without allocating. */
#ifndef SCHEMA_FORMAT_H
#define SCHEMA_FORMAT_H

#include <stdint.h>

#include "schema/slice.h"

/* A string returned by value, so that `format_double(x).text` can be a printf argument. */
struct short_string {
    char text[192];
};

/* Returns the shortest decimal that round-trips: "0.1", "2.0", "1e+22", "nan", "-inf". */
struct short_string format_double(double value);

/* Inserts thousands separators: "374,544". */
struct short_string format_count(uint64_t count);

/* Returns lowercase hexadecimal. `size` is at most 64. */
struct short_string format_hex(const void *bytes, size_t size);

/* Parses exactly `size` bytes of case-insensitive hexadecimal. */
[[nodiscard]] bool parse_hex(struct slice hex, void *bytes, size_t size);

#endif
