#include "daemon/base/utf8.h"

#include <jansson.h>

bool slice_is_valid_utf8(struct slice text)
{
    size_t ascii_size = 0;

    while (ascii_size < text.size && (signed char)text.bytes[ascii_size] > 0)
        ascii_size++;
    if (ascii_size == text.size)
        return text.bytes;
    json_t *string =
        memchr(text.bytes, '\0', text.size) ? nullptr : json_stringn(text.bytes, text.size);
    json_decref(string);
    return string;
}
