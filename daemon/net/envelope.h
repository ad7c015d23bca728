/* envelope.h: the list around a MessagePack-RPC request or reply. */
#ifndef DAEMON_NET_ENVELOPE_H
#define DAEMON_NET_ENVELOPE_H

#include "schema/wire.h"

enum envelope_type {
    ENVELOPE_INVALID,
    ENVELOPE_REQUEST,
    ENVELOPE_NOTIFICATION,
};

struct envelope {
    enum envelope_type type;
    uint32_t msgid;      /* 0 if it cannot be read. */
    struct slice method; /* Absent unless `type` is ENVELOPE_REQUEST. */
};

/* Reads the start of a message without parsing its parameters. `bytes` may be arbitrary or
 * truncated. The method name is borrowed from it. */
struct envelope envelope_read(struct slice bytes, msgpack_zone *zone);

/* Extracts the parameter map of a parsed ENVELOPE_REQUEST. Fails unless its last element is an
 * empty list or a list of one map. */
[[nodiscard]] bool envelope_get_params(const msgpack_object *request, msgpack_object *params);

/* The caller then packs the error and the result. */
void envelope_begin_reply(msgpack_packer *packer, uint32_t msgid);

#endif
