#include "schema/timestamp.h"

#include <ctype.h>
#include <math.h>
#include <stdlib.h>
#include <strings.h>
#include <time.h>

constexpr int64_t SECOND = MICROSECONDS_PER_SECOND;
constexpr double YEAR_10000_SECONDS = 253'402'300'800;

int64_t timestamp_get_current(void)
{
    struct timespec now;

    clock_gettime(CLOCK_REALTIME, &now);
    return now.tv_sec * SECOND + now.tv_nsec / 1000;
}

struct short_string format_timestamp(int64_t time)
{
    /* Thousands of replies can share one second, so the formatted second is cached. */
    static thread_local struct short_string cached;
    static thread_local time_t cached_seconds;
    static thread_local size_t fraction_offset;
    int64_t fraction = (time % SECOND + SECOND) % SECOND;
    time_t seconds = time / SECOND - (time % SECOND < 0);
    struct tm fields = {};

    if (seconds != cached_seconds || fraction_offset == 0) {
        gmtime_r(&seconds, &fields);
        fraction_offset =
            strftime(cached.text, sizeof cached.text, "%Y-%m-%dT%H:%M:%S.000000Z", &fields) - 7;
        cached_seconds = seconds;
    }
    for (size_t i = 6; i-- > 0; fraction /= 10)
        cached.text[fraction_offset + i] = (char)('0' + fraction % 10);
    return cached;
}

/* Returns the end of the parsed date, or nullptr. *midnight is in seconds since the epoch. */
static const char *parse_date(const char *text, const char *format, time_t *midnight)
{
    struct tm fields = {};
    const char *rest = strptime(text, format, &fields);
    int day = fields.tm_mday;

    if (!rest || isdigit((unsigned char)*rest) || fields.tm_year < 70)
        return nullptr;
    *midnight = timegm(&fields);
    return fields.tm_mday == day ? rest : nullptr; /* timegm normalizes 30 February. */
}

/* Parses YYYYMMDD, which the time of day may follow without a separator. */
static const char *parse_compact_date(const char *text, time_t *midnight)
{
    char date[sizeof "YYYYMMDD"] = "";

    memcpy(date, text, sizeof date - 1);
    return parse_date(date, "%4Y%2m%2d", midnight) ? text + sizeof date - 1 : nullptr;
}

static bool parse_offset(const char *text, int64_t *offset)
{
    struct tm fields = {};

    text += strspn(text, " ");
    if (*text && strcasecmp(text, "UTC") != 0 && strcasecmp(text, "GMT") != 0 &&
        strcasecmp(text, "Z") != 0)
        text = strptime(text, "%z", &fields);
    else
        text = "";
    *offset = fields.tm_gmtoff * SECOND;
    return text && !*text;
}

/* Parses the text after a date into a range relative to that day's midnight in UTC. */
static bool parse_time_of_day(const char *text, struct time_range *range)
{
    static const struct {
        const char *format;
        int resolution_seconds;
    } time_formats[] = {{"%I:%M:%S %p", 1}, {"%I:%M %p", 60}, {"%H:%M:%S", 1},
                        {"%H:%M", 60},      {"%2H%2M%2S", 1}, {"%2H%2M", 60}};

    if (!*text) {
        *range = (struct time_range){0, 86400 * SECOND - 1};
        return true;
    }
    text += strspn(text, "Tt, ");
    for (size_t i = 0; i < COUNT_OF(time_formats); i++) {
        struct tm fields = {};
        const char *rest = strptime(text, time_formats[i].format, &fields);
        int64_t resolution = time_formats[i].resolution_seconds * SECOND, offset;
        if (!rest)
            continue;
        int64_t first = (fields.tm_hour * 3600 + fields.tm_min * 60 + fields.tm_sec) * SECOND;
        if (resolution == SECOND && (*rest == '.' || *rest == ','))
            for (rest++; isdigit((unsigned char)*rest); rest++)
                if (resolution > 1)
                    first += (*rest - '0') * (resolution /= 10);
        if (!parse_offset(rest, &offset))
            return false;
        *range = (struct time_range){first - offset, first - offset + resolution - 1};
        return true;
    }
    return false;
}

bool timestamp_from_seconds(double seconds, struct time_range *range, struct error *error)
{
    if (!(seconds >= 0 && seconds < YEAR_10000_SECONDS))
        return fail(error, ERROR_BAD_REQUEST,
                    "%s seconds since 1970 is outside the years 1970 to 9999; if the value is in "
                    "milliseconds, divide it by 1000",
                    format_double(seconds).text);
    range->first = range->last = llround(seconds * (double)SECOND);
    return true;
}

static bool fail_invalid_timestamp(struct slice input, struct error *error)
{
    return fail(error, ERROR_BAD_REQUEST,
                "\"%.*s\" is not a valid timestamp; expected a format such as 2026-03-01 or "
                "2026-03-01T09:30:00Z",
                SLICE_ARGS(input));
}

bool timestamp_parse(struct slice input, struct time_range *range, struct error *error)
{
    static const char *const date_formats[] = {
        "%Y-%m-%d",     "%Y/%m/%d",      "%Y.%m.%d", "%d.%m.%Y", "%d %b %Y",
        "%d-%b-%Y",     "%b %d, %Y",     "%b %d %Y", "%d/%m/%Y", "%m/%d/%Y",
        "%a, %d %b %Y", "%a, %b %d, %Y", "%d-%m-%Y", "%m-%d-%Y",
    };
    char text[64] = "", *end;
    const char *rest = nullptr;
    time_t midnight = 0;

    if (!slice_copy_to_buffer(slice_trim(input), text, sizeof text))
        return fail_invalid_timestamp(input, error);
    size_t digit_count = strspn(text, "0123456789");
    if (digit_count > 8 && digit_count != 12 && digit_count != 14) {
        /* The unit is seconds for 10 digits, ms for 13, µs for 16 and ns for 19. */
        double count = strtod(text, &end);
        if (!*end)
            return timestamp_from_seconds(
                digit_count % 3 == 1 ? count / pow(10, (double)digit_count - 10) : count, range,
                error);
    }
    if (digit_count == 8 || digit_count == 12 || digit_count == 14)
        rest = parse_compact_date(text, &midnight);
    for (size_t i = 0; i < COUNT_OF(date_formats) && !(rest && digit_count >= 4); i++) {
        time_t candidate_midnight;
        const char *candidate_rest = parse_date(text, date_formats[i], &candidate_midnight);
        if (candidate_rest && rest && candidate_midnight != midnight)
            return fail(
                error, ERROR_BAD_REQUEST,
                "\"%.*s\" is ambiguous: either the day or the month could be first; use YYYY-MM-DD",
                SLICE_ARGS(input));
        if (candidate_rest) {
            rest = candidate_rest;
            midnight = candidate_midnight;
        }
    }
    if (!rest || !parse_time_of_day(rest, range))
        return fail_invalid_timestamp(input, error);
    range->first += midnight * SECOND;
    range->last += midnight * SECOND;
    return true;
}

bool duration_parse(struct slice input, int64_t *duration)
{
    static const char *const units[] = {"s", "m", "h", "d", "w"};
    static const int64_t unit_seconds[] = {1, 60, 3600, 86400, 604'800};
    constexpr int64_t SECONDS_MAX = INT64_C(36'525) * 86400;
    char text[sizeof "999999999s"] = "";

    if (!slice_copy_to_buffer(slice_trim(input), text, sizeof text))
        return false;
    size_t digit_count = strspn(text, "0123456789");
    int unit = slice_find_index(slice_from_string(text + digit_count), units, COUNT_OF(units));
    if (digit_count == 0 || unit < 0)
        return false;
    int64_t seconds = strtoll(text, nullptr, 10) * unit_seconds[unit];
    if (seconds > SECONDS_MAX)
        return false;
    *duration = seconds * SECOND;
    return true;
}
