/* frame.h: an incremental scanner that finds the end of a MessagePack message and enforces limits.
 *
 * msgpack-c allocates for a container's declared length as soon as it reads the header, so it must
 * receive only messages that have passed this scan. The scanner does not allocate, accepts input in
 * chunks of any size, and skips the contents of strings and bins. */
#ifndef SCHEMA_FRAME_H
#define SCHEMA_FRAME_H

#include <stddef.h>
#include <stdint.h>

#include "schema/limits.h"

enum frame_event {
    FRAME_INCOMPLETE, /* All input was consumed, and the message needs more. */
    FRAME_COMPLETE,   /* The message ended. Call frame_reset before the next one. */
    FRAME_LARGE_BIN, /* A five-byte bin header was consumed; `body_bytes_remaining` bytes follow it.
                      */

    /* Fatal: the rest of the stream cannot be scanned. */
    FRAME_MALFORMED,
    FRAME_TOO_LONG,
    FRAME_TOO_DEEP,
    FRAME_TOO_MANY_ELEMENTS,
};

struct frame_limits {
    uint64_t bytes_max;
    uint64_t elements_max;
    uint64_t large_bin_bytes; /* The FRAME_LARGE_BIN threshold: at least 65,536, or 0 to disable. */
};

struct frame {
    struct frame_limits limits;
    uint64_t bytes;                /* Declared so far, whether or not they have arrived. */
    uint64_t elements;             /* Declared so far. */
    uint64_t body_bytes_remaining; /* Bytes remaining in the current scalar, string or bin. */
    uint64_t items_remaining[MESSAGE_DEPTH_MAX + 1];
    int depth;
    uint8_t header[5];
    uint8_t header_size;
};

void frame_init(struct frame *frame, struct frame_limits limits);

static inline void frame_reset(struct frame *frame)
{
    frame_init(frame, frame->limits);
}

/* Scans `bytes` up to the next event, and stores the number of bytes scanned in *consumed. */
enum frame_event frame_scan(struct frame *frame, const char *bytes, size_t size, size_t *consumed);

#endif
