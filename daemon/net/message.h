/* message.h: one received message, and the memory budget that all messages share. */
#ifndef DAEMON_NET_MESSAGE_H
#define DAEMON_NET_MESSAGE_H

#include "daemon/base/buffer.h"
#include "daemon/base/payload.h"

/* In bytes. Only the event loop's thread uses it. */
struct budget {
    size_t used, max;
    size_t reserved,
        reserved_max; /* Address space of payloads, whether or not they have arrived. */
};

/* A message of up to this cost is accepted even over budget: connections pause before many of them
 * can accumulate. */
constexpr size_t UNBUDGETED_BYTES_MAX = 128 << 10;

enum message_status {
    MESSAGE_COMPLETE,

    /* The rest of the message is skipped, and the connection stays open. */
    MESSAGE_BUDGET_EXHAUSTED,
    MESSAGE_EXCEEDS_BUDGET,

    /* Fatal: the connection delivers no further messages. */
    MESSAGE_MALFORMED,
    MESSAGE_TOO_LONG,
    MESSAGE_TOO_DEEP,
    MESSAGE_TOO_MANY_ELEMENTS,
    MESSAGE_TOO_MANY_CONNECTIONS,
};

static inline bool message_status_is_fatal(enum message_status status)
{
    return status >= MESSAGE_MALFORMED;
}

struct message {
    enum message_status status; /* Unless MESSAGE_COMPLETE, `bytes` is only a prefix. */
    struct buffer bytes;        /* With a one-byte bin in place of each payload. */
    struct payload *payloads;   /* In order of arrival. */
    uint64_t wire_bytes;
    size_t cost; /* Bytes charged to the budget. */
};

/* Parses a complete message, with its payloads substituted. The result borrows from the message and
 * the zone. Fails only if memory runs out. Any thread may call it. */
[[nodiscard]] bool message_unpack(const struct message *message, msgpack_zone *zone,
                                  msgpack_object *object);

/* Accepts nullptr. */
void message_free(struct message *message, struct budget *budget);

#endif
