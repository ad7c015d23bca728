/* decimal.h: converts decimal text to the nearest double, independent of the locale. */
#ifndef CLIENT_FORMATS_CSV_DECIMAL_H
#define CLIENT_FORMATS_CSV_DECIMAL_H

#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Fails unless all `size` bytes are one number, "nan" or "inf", without a leading plus sign. */
[[nodiscard]] bool decimal_parse(const char *bytes, size_t size, char decimal_mark, double *value);

#ifdef __cplusplus
}
#endif

#endif
