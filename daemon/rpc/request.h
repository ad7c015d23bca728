/* request.h: one method call, from authorization to its encoded result. It is independent of
 * transports and threads: dispatch.h decides when and where each function runs. */
#ifndef DAEMON_RPC_REQUEST_H
#define DAEMON_RPC_REQUEST_H

#include "daemon/methods/handler.h"

/* The largest request that runs on the event loop. Above it, a thread switch costs less than the
 * delay to other connections. */
constexpr size_t LOOP_REQUEST_BYTES_MAX = 48 << 10;

/* A transport embeds it in its own request struct, zeroed. */
struct request {
    /* Set by the transport after request_init. `method_name` is borrowed. */
    struct slice method_name;
    uint64_t wire_bytes;

    msgpack_zone zone;
    struct call call;
    const struct method *method; /* nullptr if `method_name` is unknown, like `handler`. */
    const struct handler *handler;
    bool is_prepared;

    /* Private to dispatch.c. */
    struct request *next;
    struct task task;
    enum {
        REQUEST_WAITING,
        REQUEST_RUNNING,
        REQUEST_PREPARED,
        REQUEST_WRITING,
        REQUEST_DONE,
    } state;
    uint64_t arrival_time_ns;
};

/* `payloads` are the large values among the parameters, whose hashing has begun. Fails if memory
 * runs out; otherwise call request_destroy. */
[[nodiscard]] bool request_init(struct request *request, struct service *service,
                                struct caller *caller, struct payload *payloads);
void request_destroy(struct request *request);

/* Fails the call with `unauthorized` unless the caller has a valid token or is calling `auth`. */
[[nodiscard]] bool request_check_token(struct request *request);

/* Checks the token, the method name, the role and the size. Fails the call otherwise. */
[[nodiscard]] bool request_authorize(struct request *request);

/* Allocates the handler's job and fills it from the map `params`, from which it borrows. */
[[nodiscard]] bool request_decode(struct request *request, const msgpack_object *params);

/* Runs the prepare and read steps. If that sets `call.is_deferred`, repeat it off the event loop.
 */
void request_run(struct request *request);

bool request_needs_write(const struct request *request);

/* The result of a call that succeeded. */
void request_encode_result(const struct request *request, msgpack_packer *packer);

/* The `details` map of a call that failed. */
void request_encode_error_details(const struct request *request, msgpack_packer *packer);

#endif
