#include "schema/shape.h"

#include <errno.h>
#include <inttypes.h>
#include <stdckdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>

bool shape_equals(const struct shape *a, const struct shape *b)
{
    return a->ndim == b->ndim && memcmp(a->axes, b->axes, (size_t)a->ndim * sizeof(int64_t)) == 0;
}

bool shape_count_elements(const struct shape *shape, uint64_t *count)
{
    *count = 1;
    for (int i = 0; i < shape->ndim; i++)
        if (shape->axes[i] < 0 || ckd_mul(count, *count, (uint64_t)shape->axes[i]))
            return false;
    return *count < UINT64_C(1) << 60;
}

struct short_string format_shape(const struct shape *shape)
{
    struct short_string result;
    char *next = stpcpy(result.text, "(");

    static_assert(SHAPE_AXES_MAX * 22 + 4 <= sizeof result.text, "the longest shape fits");
    for (int i = 0; i < shape->ndim; i++)
        next += sprintf(next, "%s%" PRId64, i ? ", " : "", shape->axes[i]);
    stpcpy(next, shape->ndim == 1 ? ",)" : ")");
    return result;
}

/* Strips "torch.Size(...)" and then "(...)" or "[...]". */
static struct slice strip_brackets(struct slice text)
{
    static constexpr char prefix[] = "torch.Size";
    constexpr size_t prefix_size = sizeof prefix - 1;

    if (text.size > prefix_size && strncasecmp(text.bytes, prefix, prefix_size) == 0)
        text = (struct slice){text.bytes + prefix_size, text.size - prefix_size};
    for (int depth = 0; depth < 2 && text.size >= 2; depth++) {
        char first_byte = text.bytes[0], last_byte = text.bytes[text.size - 1];
        if ((first_byte == '(' && last_byte == ')') || (first_byte == '[' && last_byte == ']'))
            text = slice_trim((struct slice){text.bytes + 1, text.size - 2});
    }
    return text;
}

/* Returns the end of the parsed axis, or nullptr if it is invalid. */
static const char *parse_axis(const char *next, bool is_first, int64_t *axis)
{
    char *end;

    if (is_first && strncasecmp(next, "None", 4) == 0) {
        *axis = AXIS_ANY;
        return next + 4;
    }
    errno = 0;
    *axis = strtoll(next, &end, 10);
    if (end == next || errno || *axis < (is_first ? AXIS_ANY : 0))
        return nullptr;
    return end + (*end == 'L');
}

bool shape_parse(struct slice text, struct shape *shape)
{
    struct short_string copy;
    const char *next = copy.text;

    text = slice_trim(text);
    if (text.size == 0 || !slice_copy_to_buffer(strip_brackets(text), copy.text, sizeof copy.text))
        return false;
    *shape = (struct shape){};
    while (*next) {
        if (shape->ndim == SHAPE_AXES_MAX)
            return false;
        next = parse_axis(next, shape->ndim == 0, &shape->axes[shape->ndim]);
        if (!next)
            return false;
        shape->ndim++;
        next += strspn(next, " ");
        if (!*next)
            break;
        if (!strchr(",xX", *next))
            return false;
        next += 1 + strspn(next + 1, " ");
    }
    return true;
}
