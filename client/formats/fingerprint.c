#include "client/formats/fingerprint.h"

#include <math.h>
#include <strings.h>
#include <sys/param.h>

#include "client/formats/csv/decimal.h"

constexpr size_t INT64_DIGITS_MAX = 19;

/* Separates the hashes of values of different types that have the same bits. */
enum : uint64_t {
    SEED_INTEGER = 0x243f6a8885a308d3,
    SEED_FRACTION = 0x13198a2e03707344,
    SEED_TIME = 0x082efa98ec4e6c89,
    SEED_TEXT = 0xa4093822299f31d0,
};

/* SplitMix64's step, which is a bijection. */
static uint64_t mix_bits(uint64_t bits)
{
    bits += 0x9e3779b97f4a7c15;
    bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9;
    bits = (bits ^ bits >> 27) * 0x94d049bb133111eb;
    return bits ^ bits >> 31;
}

static struct value_hash make_uniform_hash(uint64_t bits)
{
    return (struct value_hash){.bits = {bits, bits}};
}

static struct value_hash hash_bytes(struct slice text)
{
    uint64_t bits = SEED_TEXT + text.size;

    for (size_t offset = 0; offset < text.size; offset += sizeof bits) {
        uint64_t word = 0;
        memcpy(&word, text.bytes + offset, MIN(sizeof word, text.size - offset));
        bits = mix_bits(mix_bits(bits) ^ word);
    }
    return make_uniform_hash(bits);
}

static uint64_t hash_fraction(double value)
{
    uint64_t bits;

    memcpy(&bits, &value, sizeof bits);
    return mix_bits(SEED_FRACTION ^ bits);
}

struct value_hash hash_integer_value(int64_t value)
{
    return make_uniform_hash(mix_bits(SEED_INTEGER ^ (uint64_t)value));
}

struct value_hash hash_double_value(double value)
{
    if (isnan(value))
        return hash_bytes((struct slice){});
    if (fabs(value) < 0x1p63 && (double)(int64_t)value == value)
        return hash_integer_value((int64_t)value);
    return (struct value_hash){.bits = {hash_fraction(value), hash_fraction((double)(float)value)},
                               .is_non_key = true};
}

/* `nanoseconds` since the epoch may have wrapped around. */
static struct value_hash hash_time(uint64_t nanoseconds)
{
    return make_uniform_hash(mix_bits(SEED_TIME ^ nanoseconds));
}

/* If *text starts with one of `separators` and `digit_count` digits, consumes them. */
static bool parse_time_field(const char **text, const char *separators, int digit_count,
                             uint64_t *value)
{
    const char *digits = *text + 1;
    uint64_t number = 0;

    while (*separators && *separators != **text)
        separators++;
    if (!*separators)
        return false;
    for (int i = 0; i < digit_count; i++) {
        if (digits[i] < '0' || digits[i] > '9')
            return false;
        number = number * 10 + (uint64_t)(digits[i] - '0');
    }
    *text = digits + digit_count;
    *value = number;
    return true;
}

/* The year is counted from March, so that it ends with any leap day. */
static uint64_t count_days_since_epoch(uint64_t year, uint64_t month, uint64_t day)
{
    constexpr uint64_t epoch_day = 719'469;

    year -= month < 3;
    month = (month + 9) % 12;
    return year * 365 + year / 4 - year / 100 + year / 400 + (153 * month + 2) / 5 + day -
           epoch_day;
}

/* Parses YYYY-MM-DD[ HH:MM:SS[.fffffffff][Z|+HH[:MM]]]. timestamp_parse is too slow for every row
 * of a table, and drops nanoseconds. */
static bool parse_iso_time(struct slice input, uint64_t *nanoseconds)
{
    uint64_t year, month, day, hour = 0, minute = 0, second = 0, zone_hour = 0, zone_minute = 0;
    char buffer[sizeof " 2026-01-31T09:30:00.123456789+01:00"] = " ";
    const char *text = buffer;

    if (!slice_copy_to_buffer(input, buffer + 1, sizeof buffer - 1) ||
        !parse_time_field(&text, " ", 4, &year) || !parse_time_field(&text, "-", 2, &month) ||
        !parse_time_field(&text, "-", 2, &day))
        return false;
    if (*text &&
        !(parse_time_field(&text, " T", 2, &hour) && parse_time_field(&text, ":", 2, &minute) &&
          parse_time_field(&text, ":", 2, &second)))
        return false;
    *nanoseconds = 0;
    if (*text == '.') {
        text++;
        for (uint64_t unit = 100'000'000; *text >= '0' && *text <= '9'; unit /= 10, text++)
            *nanoseconds += unit * (uint64_t)(*text - '0');
    }
    bool is_west = *text == '-';
    if (*text == 'Z')
        text++;
    else if (parse_time_field(&text, "+-", 2, &zone_hour))
        parse_time_field(&text, ":", 2, &zone_minute);
    uint64_t offset = zone_hour * 60 + zone_minute;
    minute +=
        (count_days_since_epoch(year, month, day) * 24 + hour) * 60 + (is_west ? offset : -offset);
    *nanoseconds += (minute * 60 + second) * 1'000'000'000;
    return !*text;
}

static bool equals_ignoring_case(struct slice text, const char *word)
{
    return text.size == strlen(word) && strncasecmp(text.bytes, word, text.size) == 0;
}

/* Each tool has its own text for a boolean and for a time. */
static struct value_hash hash_non_numeric_text(struct slice text)
{
    uint64_t nanoseconds;

    if (equals_ignoring_case(text, "true") || equals_ignoring_case(text, "false"))
        return hash_integer_value(equals_ignoring_case(text, "true"));
    return parse_iso_time(text, &nanoseconds) ? hash_time(nanoseconds) : hash_bytes(text);
}

struct value_hash hash_text_value(struct slice text)
{
    bool is_negative = text.size > 0 && text.bytes[0] == '-', is_padded;
    size_t end = is_negative;
    uint64_t magnitude = 0;
    struct value_hash hash;
    double value;

    while (end < text.size && text.bytes[end] >= '0' && text.bytes[end] <= '9')
        magnitude = magnitude * 10 + (uint64_t)(text.bytes[end++] - '0');
    size_t digit_count = end - is_negative;
    if (end == text.size) {
        /* An integer is not parsed as a double, which would merge distinct ids above 2^53. */
        if (digit_count == 0 || digit_count > INT64_DIGITS_MAX)
            return hash_bytes(text);
        hash = hash_integer_value((int64_t)(is_negative ? -magnitude : magnitude));
        is_padded = digit_count > 1 && text.bytes[is_negative] == '0';
    } else {
        /* A hexadecimal id such as "12e345" would overflow. */
        if (!decimal_parse(text.bytes, text.size, text.bytes[end] == ',' ? ',' : '.', &value) ||
            (isinf(value) && digit_count > 0))
            return hash_non_numeric_text(text);
        hash = hash_double_value(value);
        is_padded = text.bytes[text.size - 1] == '0' && value != floor(value);
    }
    if (is_padded)
        hash.bits[PRECISION_EXACT] = hash_bytes(text).bits[PRECISION_EXACT];
    return hash;
}

struct value_hash hash_id(const struct ids *ids, size_t row)
{
    return ids->numbers ? hash_integer_value(ids->numbers[row])
                        : hash_text_value(ids->strings[row]);
}

void fingerprint_add_row(struct fingerprint *fingerprint, struct value_hash hash)
{
    fingerprint->has_non_key_value |= hash.is_non_key;
    fingerprint->has_distinct_values |=
        fingerprint->row_count > 0 && hash.bits[PRECISION_EXACT] != fingerprint->last_row;
    fingerprint->last_row = hash.bits[PRECISION_EXACT];
    fingerprint->row_count++;
    for (int i = 0; i < PRECISION_COUNT; i++) {
        fingerprint->multiset[i] += hash.bits[i];
        fingerprint->sequence[i] = mix_bits(fingerprint->sequence[i] ^ hash.bits[i]);
    }
}

static struct value_hash hash_array_row(enum dtype dtype, struct slice row)
{
    union {
        double float64;
        float float32;
        int64_t integer;
    } item = {};
    bool is_integer = dtype_is_integer(dtype) || dtype == DTYPE_BOOL;

    if (dtype == DTYPE_DATETIME && row.size == sizeof item) {
        memcpy(&item, row.bytes, row.size);
        return hash_time((uint64_t)item.integer);
    }
    if (row.size != dtype_get_item_size(dtype) ||
        (dtype != DTYPE_FLOAT64 && dtype != DTYPE_FLOAT32 && !is_integer)) {
        struct value_hash hash = hash_bytes(row);
        hash.is_non_key = dtype_is_float(dtype) || row.size != dtype_get_item_size(dtype);
        return hash;
    }
    if (dtype >= DTYPE_INT8 && dtype <= DTYPE_INT64 && row.bytes[row.size - 1] & 0x80)
        item.integer = -1;
    memcpy(&item, row.bytes, row.size);
    if (is_integer)
        return hash_integer_value(item.integer);
    return hash_double_value(dtype == DTYPE_FLOAT64 ? item.float64 : (double)item.float32);
}

void fingerprint_add_array(struct fingerprint *fingerprint, const struct array *array)
{
    size_t row_count = array->shape.ndim > 0 && array->size > 0 ? (size_t)array->shape.axes[0] : 0;

    for (size_t i = 0; i < row_count; i++) {
        size_t row_size = array->size / row_count;
        struct slice row = {array->data + i * row_size, row_size};
        fingerprint_add_row(fingerprint, hash_array_row(array->dtype, row));
    }
}

bool fingerprints_are_equal(const struct fingerprint *a, const struct fingerprint *b)
{
    return !a->is_unreadable && !b->is_unreadable && a->row_count == b->row_count &&
           a->sequence[PRECISION_EXACT] == b->sequence[PRECISION_EXACT];
}

bool fingerprints_are_reordered(const struct fingerprint *a, const struct fingerprint *b)
{
    for (int i = 0; a->row_count == b->row_count && i < PRECISION_COUNT; i++)
        if (a->multiset[i] == b->multiset[i])
            return a->sequence[i] != b->sequence[i];
    return false;
}
