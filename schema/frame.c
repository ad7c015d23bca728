#include "schema/frame.h"

/* The encoding that a type byte selects. */
struct layout {
    enum {
        INVALID,
        BODY,
        LIST,
        MAP
    } kind;
    uint8_t length_bytes; /* Size of the big-endian length after the type byte. */
    uint8_t base_length;  /* Added to that length. */
};

constexpr uint8_t TYPE_NIL = 0xc0;
constexpr uint8_t TYPE_BIN32 = 0xc6;

static struct layout get_layout(uint8_t type)
{
    static constexpr struct layout layouts_from_nil[32] = {
        {BODY, 0, 0}, {INVALID, 0, 0}, {BODY, 0, 0}, {BODY, 0, 0}, /* nil, booleans */
        {BODY, 1, 0}, {BODY, 2, 0},    {BODY, 4, 0},               /* bin */
        {BODY, 1, 1}, {BODY, 2, 1},    {BODY, 4, 1},               /* ext */
        {BODY, 0, 4}, {BODY, 0, 8},                                /* float */
        {BODY, 0, 1}, {BODY, 0, 2},    {BODY, 0, 4}, {BODY, 0, 8}, /* uint */
        {BODY, 0, 1}, {BODY, 0, 2},    {BODY, 0, 4}, {BODY, 0, 8}, /* int */
        {BODY, 0, 2}, {BODY, 0, 3},    {BODY, 0, 5}, {BODY, 0, 9}, {BODY, 0, 17}, /* fixext */
        {BODY, 1, 0}, {BODY, 2, 0},    {BODY, 4, 0},                              /* str */
        {LIST, 2, 0}, {LIST, 4, 0},    {MAP, 2, 0},  {MAP, 4, 0},
    };

    if (type < 0x80 || type >= 0xe0)
        return (struct layout){BODY, 0, 0};
    if (type < 0xa0)
        return (struct layout){type < 0x90 ? MAP : LIST, 0, type & 15};
    if (type < TYPE_NIL)
        return (struct layout){BODY, 0, type & 31};
    return layouts_from_nil[type - TYPE_NIL];
}

void frame_init(struct frame *frame, struct frame_limits limits)
{
    *frame = (struct frame){.limits = limits, .items_remaining = {1}};
}

static enum frame_event begin_value(struct frame *frame, struct layout layout)
{
    uint64_t length = 0;

    for (int i = 1; i <= layout.length_bytes; i++)
        length = length << 8 | frame->header[i];
    length += layout.base_length;
    frame->bytes += frame->header_size;
    frame->header_size = 0;
    frame->items_remaining[frame->depth]--;

    if (layout.kind == INVALID)
        return FRAME_MALFORMED;
    if (layout.kind == BODY) {
        frame->body_bytes_remaining = length;
        frame->bytes += length;
    } else {
        uint64_t item_count = layout.kind == MAP ? 2 * length : length;
        if (frame->depth == MESSAGE_DEPTH_MAX)
            return FRAME_TOO_DEEP;
        frame->items_remaining[++frame->depth] = item_count;
        frame->elements += item_count;
        if (frame->elements > frame->limits.elements_max)
            return FRAME_TOO_MANY_ELEMENTS;
    }
    if (frame->bytes > frame->limits.bytes_max)
        return FRAME_TOO_LONG;
    if (frame->header[0] == TYPE_BIN32 && frame->limits.large_bin_bytes &&
        length >= frame->limits.large_bin_bytes)
        return FRAME_LARGE_BIN;
    return FRAME_INCOMPLETE;
}

enum frame_event frame_scan(struct frame *frame, const char *bytes, size_t size, size_t *consumed)
{
    enum frame_event event = FRAME_INCOMPLETE;
    size_t offset = 0;

    while (event == FRAME_INCOMPLETE) {
        size_t skipped = frame->body_bytes_remaining < size - offset ? frame->body_bytes_remaining
                                                                     : size - offset;
        offset += skipped;
        frame->body_bytes_remaining -= skipped;
        if (frame->body_bytes_remaining > 0)
            break;
        while (frame->depth > 0 && frame->items_remaining[frame->depth] == 0)
            frame->depth--;
        if (frame->items_remaining[frame->depth] == 0) {
            event = FRAME_COMPLETE;
        } else if (offset < size) {
            frame->header[frame->header_size++] = (uint8_t)bytes[offset++];
            struct layout layout = get_layout(frame->header[0]);
            if (frame->header_size > layout.length_bytes)
                event = begin_value(frame, layout);
        } else {
            break;
        }
    }
    *consumed = offset;
    return event;
}
