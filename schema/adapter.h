/* adapter.h: the input adapters. A set of adapters is an `unsigned` bit mask of `enum adapter`. */
#ifndef SCHEMA_ADAPTER_H
#define SCHEMA_ADAPTER_H

#include "schema/format.h"

enum adapter : unsigned {
    ADAPTER_COLUMN = 1 << 0,
    ADAPTER_WIDEN = 1 << 1,
    ADAPTER_ALIGN = 1 << 2,
};

constexpr int ADAPTER_COUNT = 3;
constexpr unsigned ADAPTERS_ALL = (1 << ADAPTER_COUNT) - 1;

/* Element i describes the adapter 1 << i. */
extern const struct adapter_description {
    const char *name, *revision, *description;
} adapter_descriptions[ADAPTER_COUNT];

/* Parses adapter names or revisions, separated by commas, semicolons or spaces, into a mask. An
 * empty string is the empty set. Fails on an unknown name. */
[[nodiscard]] bool adapters_parse(struct slice names, unsigned *adapters);

/* Returns the comma-separated names, such as "column,widen". */
struct short_string format_adapters(unsigned adapters);

#endif
