/* metric_name.h: the one metric name that changes the type of a result. */
#ifndef SCHEMA_METRIC_NAME_H
#define SCHEMA_METRIC_NAME_H

#include <strings.h>

#include "schema/slice.h"

/* Like other metric names, `all` ignores case and surrounding whitespace. */
static inline bool metric_name_is_all(struct slice name)
{
    static constexpr char all[] = "all";
    struct slice trimmed = slice_trim(name);

    return trimmed.size == sizeof all - 1 && strncasecmp(trimmed.bytes, all, trimmed.size) == 0;
}

#endif
