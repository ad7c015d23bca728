/* quantity.h: formats a number with its unit. */
#ifndef CLIENT_CLI_SUPPORT_QUANTITY_H
#define CLIENT_CLI_SUPPORT_QUANTITY_H

#include "schema/format.h"

/* "1 score", "1,200 scores". `unit` is a singular noun with a regular plural. */
struct short_string format_quantity(int64_t count, const char *unit);

/* "812 bytes", "3.2 MiB". */
struct short_string format_byte_size(int64_t bytes);

/* "250 us", "1.5 h". Anything below 1 us, and NaN, is "0 s". */
struct short_string format_duration(double seconds);

#endif
