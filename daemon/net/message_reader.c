#include "daemon/net/message_reader.h"

constexpr size_t PAYLOAD_BYTES_MIN = 64 << 10;
constexpr size_t OVERHEAD_BYTES = 12 << 10; /* The memory of any request, beyond its message. */

void message_reader_init(struct message_reader *reader, uint64_t message_bytes_max,
                         struct budget *budget, struct pool *hash_pool)
{
    *reader = (struct message_reader){.budget = budget, .hash_pool = hash_pool};
    frame_init(&reader->frame,
               (struct frame_limits){message_bytes_max, MESSAGE_ELEMENTS_MAX, PAYLOAD_BYTES_MIN});
}

void message_reader_discard(struct message_reader *reader)
{
    message_free(reader->message, reader->budget);
    reader->message = nullptr;
    reader->payload = nullptr;
}

uv_buf_t message_reader_get_payload_buffer(const struct message_reader *reader)
{
    const struct payload *payload = reader->payload;

    if (!payload)
        return (uv_buf_t){};
    return (uv_buf_t){.base = payload->bytes + payload->received_size,
                      .len = payload->size - payload->received_size};
}

static bool check_budget(struct message_reader *reader, size_t cost)
{
    struct message *message = reader->message;
    const struct budget *budget = reader->budget;

    if (message->cost + cost > budget->max)
        message->status = MESSAGE_EXCEEDS_BUDGET;
    else if (message->cost + cost > UNBUDGETED_BYTES_MAX && budget->used + cost > budget->max)
        message->status = MESSAGE_BUDGET_EXHAUSTED;
    return !message->status;
}

/* Only received bytes are charged, so that declaring a large size cannot block other clients. */
static void charge_budget(struct message_reader *reader, size_t cost)
{
    if (cost > 0 && check_budget(reader, cost)) {
        reader->message->cost += cost;
        reader->budget->used += cost;
    }
}

static void append_bytes(struct message_reader *reader, const char *bytes, size_t size)
{
    struct message *message = reader->message;
    uv_buf_t payload_buffer = message_reader_get_payload_buffer(reader);
    size_t payload_bytes = size < payload_buffer.len ? size : payload_buffer.len;

    reader->has_fed_payload = payload_bytes > 0;
    if (payload_bytes > 0) {
        if (bytes != payload_buffer.base)
            memcpy(payload_buffer.base, bytes, payload_bytes);
        payload_advance(reader->payload, payload_bytes);
    }
    /* Appended even over budget, because the error reply needs the message's msgid. */
    charge_budget(reader, size);
    buffer_append(&message->bytes, bytes + payload_bytes, size - payload_bytes);
    if (message->bytes.has_failed)
        message->status = MESSAGE_BUDGET_EXHAUSTED;
}

/* Rewrites the bin header just appended as that of a one-byte placeholder, and allocates the
 * payload. */
static void begin_payload(struct message_reader *reader)
{
    static const char placeholder[] = {0, 0, 0, 1, 0};
    struct message *message = reader->message;
    struct budget *budget = reader->budget;
    size_t size = reader->frame.body_bytes_remaining;

    if (!check_budget(reader, size))
        return;
    message->bytes.size -= sizeof(uint32_t);
    buffer_append(&message->bytes, placeholder, sizeof placeholder);
    bool can_reserve =
        !message->bytes.has_failed && budget->reserved + size <= budget->reserved_max;
    struct payload *payload = can_reserve ? payload_create(size, reader->hash_pool) : nullptr;
    if (!payload) {
        message->status = MESSAGE_BUDGET_EXHAUSTED;
        return;
    }
    budget->reserved += size;
    payload->placeholder_offset = message->bytes.size - 1;
    if (reader->payload)
        reader->payload->next = payload;
    else
        message->payloads = payload;
    reader->payload = payload;
}

static enum message_status get_message_status(enum frame_event event)
{
    switch (event) {
    case FRAME_MALFORMED:
        return MESSAGE_MALFORMED;
    case FRAME_TOO_LONG:
        return MESSAGE_TOO_LONG;
    case FRAME_TOO_DEEP:
        return MESSAGE_TOO_DEEP;
    case FRAME_TOO_MANY_ELEMENTS:
        return MESSAGE_TOO_MANY_ELEMENTS;
    default:
        return MESSAGE_COMPLETE;
    }
}

static struct message *finish_message(struct message_reader *reader, enum frame_event event)
{
    struct message *message = reader->message;

    message->wire_bytes = reader->frame.bytes;
    reader->message = nullptr;
    reader->payload = nullptr;
    reader->is_skipping = event != FRAME_COMPLETE;
    if (event == FRAME_COMPLETE)
        frame_reset(&reader->frame);
    return message;
}

static void skip_bytes(struct message_reader *reader, enum frame_event event)
{
    reader->has_fed_payload = false;
    reader->has_failed =
        get_message_status(event) != MESSAGE_COMPLETE; /* Its error was already reported. */
    reader->is_skipping = event != FRAME_COMPLETE;
    if (event == FRAME_COMPLETE)
        frame_reset(&reader->frame);
}

struct message *message_reader_feed(struct message_reader *reader, const char *bytes, size_t size,
                                    size_t *consumed)
{
    enum frame_event event = frame_scan(&reader->frame, bytes, size, consumed);

    if (reader->is_skipping) {
        skip_bytes(reader, event);
        return nullptr;
    }
    if (!reader->message) {
        reader->message = calloc(1, sizeof *reader->message);
        reader->has_failed = !reader->message;
        if (reader->has_failed)
            return nullptr;
        charge_budget(reader, OVERHEAD_BYTES);
    }

    struct message *message = reader->message;
    append_bytes(reader, bytes, *consumed);
    if (get_message_status(event))
        message->status = get_message_status(event);
    if (!message->status && event == FRAME_LARGE_BIN)
        begin_payload(reader);
    if (!message->status && event == FRAME_COMPLETE)
        charge_budget(reader, reader->frame.elements * sizeof(msgpack_object));
    return message->status || event == FRAME_COMPLETE ? finish_message(reader, event) : nullptr;
}
