/* The frame scanner must agree with itself on any split of the bytes, and with msgpack-c. */
#include <assert.h>
#include <msgpack.h>

#include "schema/frame.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static enum frame_event scan_in_chunks(const char *bytes, size_t size, size_t chunk_size,
                                       size_t *end)
{
    enum frame_event event = FRAME_INCOMPLETE;
    struct frame frame;
    size_t consumed;

    frame_init(&frame, (struct frame_limits){1 << 20, 1 << 12, 1 << 16});
    for (*end = 0; *end < size && (event == FRAME_INCOMPLETE || event == FRAME_LARGE_BIN);
         *end += consumed)
        event = frame_scan(&frame, bytes + *end,
                           chunk_size < size - *end ? chunk_size : size - *end, &consumed);
    return event == FRAME_LARGE_BIN ? FRAME_INCOMPLETE : event;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const char *bytes = (const char *)data;
    size_t end, other_end, unpacked = 0;
    enum frame_event event = scan_in_chunks(bytes, size, SIZE_MAX, &end);
    msgpack_unpacked message;

    for (size_t chunk_size = 1; chunk_size < 8; chunk_size += 3) {
        enum frame_event other = scan_in_chunks(bytes, size, chunk_size, &other_end);
        assert(other == event && other_end == end);
    }
    if (event > FRAME_MALFORMED) /* Past a limit, which msgpack-c must never see. */
        return 0;
    msgpack_unpacked_init(&message);
    msgpack_unpack_return result = msgpack_unpack_next(&message, bytes, size, &unpacked);
    msgpack_unpacked_destroy(&message);
    if (event == FRAME_COMPLETE)
        assert(result == MSGPACK_UNPACK_SUCCESS && unpacked == end);
    else if (event == FRAME_MALFORMED)
        assert(result == MSGPACK_UNPACK_PARSE_ERROR);
    else
        assert(result == MSGPACK_UNPACK_CONTINUE);
    return 0;
}
