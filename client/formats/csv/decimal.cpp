#include "client/formats/csv/decimal.h"

#include <fast_float/fast_float.h>

bool decimal_parse(const char *bytes, size_t size, char decimal_mark, double *value)
{
    fast_float::parse_options options{fast_float::chars_format::general, decimal_mark};
    auto result = fast_float::from_chars_advanced(bytes, bytes + size, *value, options);
    return result.ec != std::errc::invalid_argument && result.ptr == bytes + size;
}
