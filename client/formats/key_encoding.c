#include "client/formats/key_encoding.h"

#include <inttypes.h>

#include "client/formats/spool.h"

static void write_component(struct spool *spool, const struct ids *ids, size_t row)
{
    char digits[sizeof "-9223372036854775808"];
    size_t start = 0;

    if (ids->numbers) {
        spool_write(spool, digits,
                    (size_t)snprintf(digits, sizeof digits, "%" PRId64, ids->numbers[row]));
        return;
    }
    struct slice text = ids->strings[row];
    for (size_t i = 0; i < text.size; i++) {
        if (text.bytes[i] != ',' && text.bytes[i] != '\\')
            continue;
        spool_write(spool, text.bytes + start, i - start);
        spool_write(spool, "\\", 1);
        start = i;
    }
    spool_write(spool, text.bytes + start, text.size - start);
}

bool key_encode(const struct ids *components, size_t component_count, msgpack_zone *zone,
                struct ids *ids, struct error *error)
{
    size_t row_count = components[0].count;
    struct slice *strings = zone_allocate(zone, row_count, sizeof *strings), encoded;
    struct spool spool = {};

    if (!strings)
        return fail_out_of_memory(error);
    for (size_t i = 1; i < component_count; i++)
        if (components[i].count != row_count)
            return fail(error, ERROR_BAD_REQUEST,
                        "the arrays of the key have lengths %zu and %zu; each needs one value per "
                        "row",
                        row_count, components[i].count);
    for (size_t row = 0; row < row_count; row++) {
        size_t start = spool.size;
        for (size_t i = 0; i < component_count; i++) {
            spool_write(&spool, ",", i > 0);
            write_component(&spool, &components[i], row);
        }
        strings[row].size = spool.size - start;
    }
    if (!spool_finish(&spool, zone, &encoded, error))
        return false;
    for (size_t row = 0; row < row_count; row++) {
        strings[row].bytes = encoded.bytes;
        encoded.bytes += strings[row].size;
    }
    *ids = (struct ids){.count = row_count, .strings = strings};
    return true;
}
