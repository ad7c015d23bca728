#include "schema/format.h"

#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <openssl/crypto.h>
#include <stdio.h>
#include <stdlib.h>

struct short_string format_double(double value)
{
    struct short_string result = {"nan"};

    if (isnan(value))
        return result;
    /* %g drops trailing zeros, so only subnormals can need a search below DBL_DIG. */
    for (int precision = isnormal(value) ? DBL_DIG : 1; precision <= DBL_DECIMAL_DIG; precision++) {
        snprintf(result.text, sizeof result.text, "%.*g", precision, value);
        if (strtod(result.text, nullptr) == value)
            break;
    }
    if (!strpbrk(result.text, ".en"))
        memcpy(result.text + strlen(result.text), ".0", sizeof ".0");
    return result;
}

struct short_string format_count(uint64_t count)
{
    struct short_string result;
    char digits[24];
    int digit_count = snprintf(digits, sizeof digits, "%" PRIu64, count);
    char *end = result.text;

    for (int i = 0; i < digit_count; i++) {
        if (i > 0 && (digit_count - i) % 3 == 0)
            *end++ = ',';
        *end++ = digits[i];
    }
    *end = '\0';
    return result;
}

struct short_string format_hex(const void *bytes, size_t size)
{
    static constexpr char digits[] = "0123456789abcdef";
    const unsigned char *source = bytes;
    struct short_string result;

    for (size_t i = 0; i < size; i++) {
        result.text[2 * i] = digits[source[i] >> 4];
        result.text[2 * i + 1] = digits[source[i] & 15];
    }
    result.text[2 * size] = '\0';
    return result;
}

bool parse_hex(struct slice hex, void *bytes, size_t size)
{
    struct short_string copy;
    size_t parsed_size;

    return hex.size == 2 * size && slice_copy_to_buffer(hex, copy.text, sizeof copy.text) &&
           OPENSSL_hexstr2buf_ex(bytes, size, &parsed_size, copy.text, '\0') == 1;
}
