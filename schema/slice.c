#include "schema/slice.h"

#include <ctype.h>

int slice_find_index(struct slice text, const char *const *names, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (names[i] && slice_equals_string(text, names[i]))
            return (int)i;
    return -1;
}

struct slice slice_truncate_utf8(struct slice text, size_t size)
{
    if (text.size <= size)
        return text;
    while (size > 0 && (text.bytes[size] & 0xc0) == 0x80)
        size--;
    return (struct slice){text.bytes, size};
}

struct slice slice_trim(struct slice text)
{
    while (text.size > 0 && isspace((unsigned char)text.bytes[0]))
        text = (struct slice){text.bytes + 1, text.size - 1};
    while (text.size > 0 && isspace((unsigned char)text.bytes[text.size - 1]))
        text.size--;
    return text;
}

bool slice_copy_to_buffer(struct slice text, char *buffer, size_t capacity)
{
    if (!text.bytes || text.size >= capacity || memchr(text.bytes, '\0', text.size))
        return false;
    memcpy(buffer, text.bytes, text.size);
    buffer[text.size] = '\0';
    return true;
}

int slice_compare(struct slice a, struct slice b)
{
    int order = memcmp(a.bytes, b.bytes, a.size < b.size ? a.size : b.size);

    return order ? order : (a.size > b.size) - (a.size < b.size);
}
