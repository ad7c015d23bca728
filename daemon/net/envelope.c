#include "daemon/net/envelope.h"

#include "schema/frame.h"

enum {
    TYPE_REQUEST = 0,
    TYPE_REPLY = 1,
    TYPE_NOTIFICATION = 2,
};

/* Consumes one complete value. It refuses containers, for which msgpack-c would allocate. */
static const msgpack_object *read_scalar(struct slice *remaining, msgpack_zone *zone,
                                         msgpack_object *scalar)
{
    struct frame frame;
    size_t size;

    frame_init(&frame, (struct frame_limits){.bytes_max = NAME_BYTES_MAX});
    if (frame_scan(&frame, remaining->bytes, remaining->size, &size) != FRAME_COMPLETE ||
        msgpack_unpack(remaining->bytes, size, nullptr, zone, scalar) != MSGPACK_UNPACK_SUCCESS)
        return nullptr;
    *remaining = (struct slice){remaining->bytes + size, remaining->size - size};
    return scalar;
}

/* Consumes a list header and returns its length, or 0 for anything else. */
static uint64_t read_list_header(struct slice *remaining)
{
    uint8_t type = remaining->size ? (uint8_t)remaining->bytes[0] : 0;
    size_t size = (type & 0xf0) == 0x90 ? 1 : type == 0xdc ? 3 : type == 0xdd ? 5 : 0;
    struct frame frame;

    if (size == 0 || size > remaining->size)
        return 0;
    frame_init(&frame, (struct frame_limits){.bytes_max = size, .elements_max = 4});
    frame_scan(&frame, remaining->bytes, size, &size);
    *remaining = (struct slice){remaining->bytes + size, remaining->size - size};
    return frame.elements;
}

struct envelope envelope_read(struct slice bytes, msgpack_zone *zone)
{
    struct envelope envelope = {.type = ENVELOPE_INVALID};
    uint64_t length = read_list_header(&bytes);
    msgpack_object scalar;
    int64_t type, msgid;

    if (length < 2 || !wire_get_integer(read_scalar(&bytes, zone, &scalar), &type))
        return envelope;
    if (type == TYPE_NOTIFICATION && length == 3)
        envelope.type = ENVELOPE_NOTIFICATION;
    if (type != TYPE_REQUEST || !wire_get_integer(read_scalar(&bytes, zone, &scalar), &msgid) ||
        msgid < 0 || msgid > UINT32_MAX)
        return envelope;
    envelope.msgid = (uint32_t)msgid;
    struct slice method = wire_get_slice(read_scalar(&bytes, zone, &scalar));
    if (length == 4 && method.bytes)
        return (struct envelope){ENVELOPE_REQUEST, envelope.msgid, method};
    return envelope;
}

bool envelope_get_params(const msgpack_object *request, msgpack_object *params)
{
    const msgpack_object *list = &request->via.array.ptr[3];

    if (list->type != MSGPACK_OBJECT_ARRAY || list->via.array.size > 1)
        return false;
    *params = list->via.array.size ? list->via.array.ptr[0]
                                   : (msgpack_object){.type = MSGPACK_OBJECT_MAP};
    return params->type == MSGPACK_OBJECT_MAP;
}

void envelope_begin_reply(msgpack_packer *packer, uint32_t msgid)
{
    msgpack_pack_array(packer, 4);
    msgpack_pack_int(packer, TYPE_REPLY);
    msgpack_pack_uint32(packer, msgid);
}
