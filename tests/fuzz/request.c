/* Passes arbitrary bytes through the frame scanner, the envelope and the method's decoder. */
#include <assert.h>

#include "daemon/base/utf8.h"
#include "daemon/methods/handler.h"
#include "daemon/net/envelope.h"
#include "daemon/rpc/decode.h"
#include "schema/frame.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void check_decoding(const struct handler *handler, const msgpack_object *params,
                           msgpack_zone *zone)
{
    struct call call = {.zone = zone};
    void *job = calloc(1, handler->job_size); /* Not in the zone, so that ASan detects overruns. */
    bool decoded = decode_record(&call, &handler->params, params, job);
    const struct failure *failure = &call.failure;

    assert(decoded != call_has_failed(&call));
    assert(slice_is_valid_utf8(slice_from_string(failure->error.message)));
    assert(!failure->field.bytes || slice_is_valid_utf8(failure->field));
    free(job);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct slice bytes = {(const char *)data, size};
    msgpack_zone *zone = msgpack_zone_new(1); /* Every allocation gets a chunk of its own. */
    struct envelope envelope = envelope_read(bytes, zone);
    const struct method *method = method_find(envelope.method);
    msgpack_object message, params;
    struct frame frame;

    frame_init(&frame, (struct frame_limits){.bytes_max = 1 << 20, .elements_max = 1 << 16});
    if (envelope.type == ENVELOPE_REQUEST && method &&
        frame_scan(&frame, bytes.bytes, size, &bytes.size) == FRAME_COMPLETE) {
        msgpack_unpack_return result =
            msgpack_unpack(bytes.bytes, bytes.size, nullptr, zone, &message);
        assert(result == MSGPACK_UNPACK_SUCCESS && message.via.array.size == 4);
        if (envelope_get_params(&message, &params))
            check_decoding(handler_get(method), &params, zone);
    }
    msgpack_zone_free(zone);
    return 0;
}
