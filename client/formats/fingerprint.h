/* fingerprint.h: summarizes a column in constant space, so that two columns can be compared without
 * being stored.
 *
 * Values are compared independently of their format: the text "1.0", the integer 1 and the double
 * 1.0 are equal, as are "True" and 1, and any two forms of one ISO 8601 time. The hashes have 64
 * bits and are not cryptographic. No shared state. */
#ifndef CLIENT_FORMATS_FINGERPRINT_H
#define CLIENT_FORMATS_FINGERPRINT_H

#include "schema/array.h"
#include "schema/ids.h"

enum fingerprint_precision {
    PRECISION_EXACT,   /* Padding is significant: "007" differs from 7, and "1.10" from 1.1. */
    PRECISION_FLOAT32, /* Fractions are rounded, so that a float32 equals its printed form. */
    PRECISION_COUNT,
};

struct value_hash {
    uint64_t bits[PRECISION_COUNT];
    bool is_non_key; /* A fraction, or a row of several values. */
};

/* Initialize with {}. */
struct fingerprint {
    size_t row_count;
    uint64_t multiset[PRECISION_COUNT]; /* Independent of the order of the rows. */
    uint64_t sequence[PRECISION_COUNT];
    uint64_t last_row; /* Its exact hash. */
    bool has_non_key_value, has_distinct_values;
    bool is_unreadable; /* Such a column is equal to no other. */
};

/* A missing value is empty text or NaN. */
struct value_hash hash_text_value(struct slice text);
struct value_hash hash_double_value(double value);
struct value_hash hash_integer_value(int64_t value);
struct value_hash hash_id(const struct ids *ids, size_t row);

void fingerprint_add_row(struct fingerprint *fingerprint, struct value_hash hash);

/* Adds each element along the first axis as one row. A datetime64 must be in nanoseconds. */
void fingerprint_add_array(struct fingerprint *fingerprint, const struct array *array);

/* Whether two columns have the same values in the same order. */
bool fingerprints_are_equal(const struct fingerprint *a, const struct fingerprint *b);

/* Whether two columns have the same values in different orders. */
bool fingerprints_are_reordered(const struct fingerprint *a, const struct fingerprint *b);

#endif
