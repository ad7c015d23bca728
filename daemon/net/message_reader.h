/* message_reader.h: reassembles messages from a byte stream, within size limits and a memory
 * budget. It does no I/O. */
#ifndef DAEMON_NET_MESSAGE_READER_H
#define DAEMON_NET_MESSAGE_READER_H

#include "daemon/net/message.h"
#include "schema/frame.h"

struct message_reader {
    struct frame frame;
    struct budget *budget;
    struct pool *hash_pool;
    struct message *message; /* The incomplete message, or nullptr. */
    struct payload *payload; /* Its last payload, or nullptr. */
    bool has_fed_payload;    /* The last bytes consumed went into a payload. */
    bool is_skipping;        /* It is discarding the rest of a message that exceeded the budget. */
    bool has_failed;         /* The stream is unusable, and no message reports that. */
};

void message_reader_init(struct message_reader *reader, uint64_t message_bytes_max,
                         struct budget *budget, struct pool *hash_pool);

/* Frees the incomplete message, if any. */
void message_reader_discard(struct message_reader *reader);

static inline bool message_reader_is_idle(const struct message_reader *reader)
{
    return !reader->message && !reader->is_skipping;
}

/* The unfilled part of the current payload; empty if there is none. Bytes that are read into it and
 * then fed are not copied. */
uv_buf_t message_reader_get_payload_buffer(const struct message_reader *reader);

/* Consumes bytes up to the end of a message or an error, and stores their count in *consumed.
 * Returns the message that ended there, which the caller frees, or nullptr. */
[[nodiscard]] struct message *message_reader_feed(struct message_reader *reader, const char *bytes,
                                                  size_t size, size_t *consumed);

#endif
