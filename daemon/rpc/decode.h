/* decode.h: fills a struct from a MessagePack map, as its field table describes. */
#ifndef DAEMON_RPC_DECODE_H
#define DAEMON_RPC_DECODE_H

#include "daemon/service/call.h"

/* `values` starts zeroed, and borrows from `map` and the call's zone. Of the call, only `zone` and
 * `failure` are used. */
[[nodiscard]] bool decode_record(struct call *call, const struct record *record,
                                 const msgpack_object *map, void *values);

#endif
