#include <criterion/criterion.h>
#include <math.h>

#include "schema/timestamp.h"

/* The epoch seconds were computed with date(1). */
constexpr int64_t MARCH_1 = 1'772'323'200 * MICROSECONDS_PER_SECOND;
constexpr int64_t SECOND = MICROSECONDS_PER_SECOND;
constexpr int64_t MINUTE = 60 * SECOND;
constexpr int64_t HOUR = 60 * MINUTE;
constexpr int64_t DAY = 24 * HOUR;

Test(timestamp, parses_each_format_to_its_time_range)
{
    static const struct {
        const char *input;
        int64_t first, duration;
    } rows[] = {
        {"2026-03-01", MARCH_1, DAY},
        {" 2026/3/1 ", MARCH_1, DAY},
        {"20260301", MARCH_1, DAY},
        {"1.3.2026", MARCH_1, DAY},
        {"1 March 2026", MARCH_1, DAY},
        {"01-MAR-2026", MARCH_1, DAY},
        {"Mar 1, 2026", MARCH_1, DAY},
        {"13/03/2026", MARCH_1 + 12 * DAY, DAY},
        {"03/13/2026", MARCH_1 + 12 * DAY, DAY},
        {"03/03/2026", MARCH_1 + 2 * DAY, DAY},
        {"2024-02-29", INT64_C(1709164800) * SECOND, DAY},
        {"1970-01-01", 0, DAY},
        {"2026-03-01 09:30", MARCH_1 + 570 * MINUTE, MINUTE},
        {"2026-03-01 9:30 PM", MARCH_1 + 1290 * MINUTE, MINUTE},
        {"2026-03-01 12:00:00 am", MARCH_1, SECOND},
        {"2026-03-01T09:30:00Z", MARCH_1 + 570 * MINUTE, SECOND},
        {"2026-03-01T01:00:00+01:00", MARCH_1, SECOND},
        {"2026-02-28 18:30:00 -0530", MARCH_1, SECOND},
        {"Sun, 01 Mar 2026 00:00:00 GMT", MARCH_1, SECOND},
        {"2026-03-01T00:00:00.25Z", MARCH_1 + 250000, 10000},
        {"2026-03-01T00:00:00.123456789Z", MARCH_1 + 123456, 1},
        {"202603010930", MARCH_1 + 570 * MINUTE, MINUTE},
        {"20260301093005", MARCH_1 + 570 * MINUTE + 5 * SECOND, SECOND},
        {"20260301T093005Z", MARCH_1 + 570 * MINUTE + 5 * SECOND, SECOND},
        {"1772323200250", MARCH_1 + 250000, 1},
        {"1772323200250000000", MARCH_1 + 250000, 1},
        {"1772323200", MARCH_1, 1},
        {"1772323200.5", MARCH_1 + 500000, 1},
    };

    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        struct time_range range = {};
        struct error error = {};
        cr_expect(timestamp_parse(slice_from_string(rows[i].input), &range, &error), "%s",
                  error.message);
        cr_expect(range.first == rows[i].first && range.last - range.first + 1 == rows[i].duration,
                  "%s: from %s to %s", rows[i].input, format_timestamp(range.first).text,
                  format_timestamp(range.last).text);
    }
}

Test(timestamp, rejects_invalid_and_ambiguous_input)
{
    static const struct {
        const char *input, *expected_message;
    } rows[] = {
        {"01/03/2026", "day or the month"},
        {"01-03-2026", "day or the month"},
        {"177232320000000", "milliseconds"},
        {"177232320000", "not a valid timestamp"},
        {"", "not a valid timestamp"},
        {"yesterday", "not a valid timestamp"},
        {"2026", "not a valid timestamp"},
        {"1/3/26", "not a valid timestamp"},
        {"2026-02-29", "not a valid timestamp"},
        {"2026-13-01", "not a valid timestamp"},
        {"2026-03-011", "not a valid timestamp"},
        {"2026-03-01T25:00", "not a valid timestamp"},
        {"2026-03-01 09:30 CET", "not a valid timestamp"},
        {"1969-12-31", "not a valid timestamp"},
    };

    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        struct time_range range;
        struct error error = {};
        cr_expect_not(timestamp_parse(slice_from_string(rows[i].input), &range, &error), "%s",
                      rows[i].input);
        cr_expect(error.code == ERROR_BAD_REQUEST &&
                      strstr(error.message, rows[i].expected_message),
                  "%s: %s", rows[i].input, error.message);
    }
}

Test(timestamp, accepts_epoch_seconds_from_1970_to_9999)
{
    static const struct {
        double seconds;
        bool is_valid;
    } rows[] = {{0, true}, {253402300799, true}, {-1, false}, {253402300800, false}, {NAN, false}};

    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        struct time_range range;
        struct error error;
        cr_expect_eq(timestamp_from_seconds(rows[i].seconds, &range, &error), rows[i].is_valid,
                     "%f", rows[i].seconds);
    }
}

Test(timestamp, formatting_is_independent_of_the_cached_second)
{
    static const struct {
        int64_t time;
        const char *expected;
    } rows[] = {
        {0, "1970-01-01T00:00:00.000000Z"},
        {-1, "1969-12-31T23:59:59.999999Z"},
        {MARCH_1 + 999999, "2026-03-01T00:00:00.999999Z"},
        {MARCH_1 + 7, "2026-03-01T00:00:00.000007Z"},
        {MARCH_1 - 1, "2026-02-28T23:59:59.999999Z"},
    };

    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        struct short_string actual = format_timestamp(rows[i].time);
        cr_expect_str_eq(actual.text, rows[i].expected);
    }
}
