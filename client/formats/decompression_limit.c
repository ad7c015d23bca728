#include "client/formats/decompression_limit.h"

#include <stdlib.h>

#define LIMIT_VARIABLE "PAIRSCORE_MAX_DECOMPRESSED"

constexpr uint64_t LIMIT_BYTES_DEFAULT = 4ULL << 30;

bool check_decompressed_size(uint64_t size, struct error *error)
{
    const char *text = getenv(LIMIT_VARIABLE);
    uint64_t limit = text && *text ? strtoull(text, nullptr, 10) : LIMIT_BYTES_DEFAULT;

    if (text && strspn(text, "0123456789") != strlen(text))
        return fail(error, ERROR_BAD_REQUEST,
                    LIMIT_VARIABLE " must be a number of bytes, got \"%.*s\"",
                    SLICE_ARGS(slice_from_string(text)));
    return size <= limit ||
           fail(error, ERROR_BAD_REQUEST,
                "the decompressed data exceeds the limit of %s bytes; if you trust the file, "
                "set " LIMIT_VARIABLE " to a larger number of bytes",
                format_count(limit).text);
}
