/* timestamp.h: parses and formats timestamps, represented as microseconds since the Unix epoch. */
#ifndef SCHEMA_TIMESTAMP_H
#define SCHEMA_TIMESTAMP_H

#include "schema/error.h"

constexpr int64_t MICROSECONDS_PER_SECOND = 1'000'000;

/* The inclusive range that a timestamp string denotes: one day for a date without a time, one
 * second for "12:30:05". */
struct time_range {
    int64_t first, last;
};

int64_t timestamp_get_current(void);

/* Formats in UTC: "2026-03-01T09:30:00.000000Z". */
struct short_string format_timestamp(int64_t time);

/* Parses ISO 8601, and dates such as "2026/3/1", "1 March 2026", "Mar 1, 2026" and "1.3.2026", with
 * an optional time of day and offset; UTC is the default. A string of digits is YYYYMMDD[hhmm[ss]],
 * or seconds, milliseconds, microseconds or nanoseconds since the epoch. Fails with bad_request,
 * including for an ambiguous date such as "01/03/2026". */
[[nodiscard]] bool timestamp_parse(struct slice input, struct time_range *range,
                                   struct error *error);

/* Converts seconds since the epoch. Fails with bad_request outside the years 1970 to 9999. */
[[nodiscard]] bool timestamp_from_seconds(double seconds, struct time_range *range,
                                          struct error *error);

/* Parses at most 9 digits and a unit (s, m, h, d or w), up to 100 years, into microseconds. */
[[nodiscard]] bool duration_parse(struct slice input, int64_t *duration);

#endif
