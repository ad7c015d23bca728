#include "client/cli/support/quantity.h"

#include <stdio.h>

struct short_string format_quantity(int64_t count, const char *unit)
{
    struct short_string formatted;

    snprintf(formatted.text, sizeof formatted.text, "%.30s %s%s",
             format_count((uint64_t)count).text, unit, count == 1 ? "" : "s");
    return formatted;
}

struct short_string format_byte_size(int64_t bytes)
{
    static const char *const units[] = {"KiB", "MiB", "GiB", "TiB"};
    struct short_string formatted = format_quantity(bytes, "byte");
    double size = (double)bytes;

    for (size_t i = 0; i < COUNT_OF(units) && size >= 1024; i++) {
        size /= 1024;
        snprintf(formatted.text, sizeof formatted.text, "%.1f %s", size, units[i]);
    }
    return formatted;
}

struct short_string format_duration(double seconds)
{
    static const struct {
        double seconds;
        const char *name;
    } units[] = {{86400, "days"}, {3600, "h"}, {60, "min"}, {1, "s"}, {1e-3, "ms"}, {1e-6, "us"}};
    struct short_string formatted = {"0 s"};

    for (size_t i = 0; i < COUNT_OF(units); i++) {
        if (seconds >= units[i].seconds) {
            snprintf(formatted.text, sizeof formatted.text, "%.3g %s", seconds / units[i].seconds,
                     units[i].name);
            break;
        }
    }
    return formatted;
}
