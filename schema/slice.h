/* slice.h: a borrowed pointer and length, without a NUL terminator. */
#ifndef SCHEMA_SLICE_H
#define SCHEMA_SLICE_H

#include <stddef.h>
#include <stdint.h>
#include <string.h>

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

/* `bytes` is nullptr if the slice is absent, which is distinct from empty. */
struct slice {
    const char *bytes;
    size_t size;
};

/* The arguments for "%.*s", truncated to 120 bytes for use in an error message. */
#define SLICE_ARGS(text) (int)slice_truncate_utf8(text, 120).size, (text).bytes ? (text).bytes : ""

static inline struct slice slice_from_string(const char *string)
{
    return (struct slice){string, string ? strlen(string) : 0};
}

static inline bool slice_equals(struct slice a, struct slice b)
{
    if (!a.bytes || !b.bytes)
        return a.bytes == b.bytes;
    return a.size == b.size && memcmp(a.bytes, b.bytes, a.size) == 0;
}

static inline bool slice_equals_string(struct slice text, const char *string)
{
    return slice_equals(text, slice_from_string(string));
}

/* Compares lexicographically by byte, like memcmp. Neither slice may be absent. */
int slice_compare(struct slice a, struct slice b);

/* Returns the index of `text` in `names`, or -1. Entries that are nullptr are skipped. */
int slice_find_index(struct slice text, const char *const *names, size_t count);

/* Returns the longest prefix of at most `size` bytes that ends at a UTF-8 character boundary. */
struct slice slice_truncate_utf8(struct slice text, size_t size);

/* Removes leading and trailing whitespace. */
struct slice slice_trim(struct slice text);

/* Copies `text` and a NUL terminator. Fails, leaving `buffer` unchanged, if `text` is absent, does
 * not fit or contains a NUL. */
[[nodiscard]] bool slice_copy_to_buffer(struct slice text, char *buffer, size_t capacity);

#endif
