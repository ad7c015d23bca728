#include "daemon/net/message.h"

/* Visits the values in wire order, which is also the order of the payloads. */
static void substitute_payloads(msgpack_object *object, const char *bytes, struct payload **next)
{
    if (object->type == MSGPACK_OBJECT_BIN &&
        object->via.bin.ptr == bytes + (*next)->placeholder_offset && object->via.bin.size == 1) {
        object->via.bin = (msgpack_object_bin){(uint32_t)(*next)->size, (*next)->bytes};
        *next = (*next)->next;
    } else if (object->type == MSGPACK_OBJECT_ARRAY) {
        for (uint32_t i = 0; *next && i < object->via.array.size; i++)
            substitute_payloads(&object->via.array.ptr[i], bytes, next);
    } else if (object->type == MSGPACK_OBJECT_MAP) {
        for (uint32_t i = 0; *next && i < object->via.map.size; i++) {
            substitute_payloads(&object->via.map.ptr[i].key, bytes, next);
            if (*next)
                substitute_payloads(&object->via.map.ptr[i].val, bytes, next);
        }
    }
}

bool message_unpack(const struct message *message, msgpack_zone *zone, msgpack_object *object)
{
    struct payload *next = message->payloads;

    if (msgpack_unpack(message->bytes.bytes, message->bytes.size, nullptr, zone, object) !=
        MSGPACK_UNPACK_SUCCESS)
        return false;
    if (next)
        substitute_payloads(object, message->bytes.bytes, &next);
    return true;
}

void message_free(struct message *message, struct budget *budget)
{
    if (!message)
        return;
    for (struct payload *payload = message->payloads, *next; payload; payload = next) {
        next = payload->next;
        budget->reserved -= payload->size;
        payload_release(payload);
    }
    budget->used -= message->cost;
    buffer_free(&message->bytes);
    free(message);
}
