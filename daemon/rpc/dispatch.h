/* dispatch.h: runs each caller's requests in order, on the threads that their handlers name. It is
 * independent of sockets and of the wire format of a message.
 *
 * A request starts on the event loop, and may move to a thread pool and then to the ledger's
 * writer. Each posts it back through one completion queue, so only the event loop's thread touches
 * sessions. Call every function here on that thread. */
#ifndef DAEMON_RPC_DISPATCH_H
#define DAEMON_RPC_DISPATCH_H

#include "daemon/rpc/request.h"

struct dispatcher {
    struct service *service;
    /* Admins have their own pools, so that other callers cannot occupy every thread. The pools of
     * EXECUTOR_LOOP have no threads. */
    struct pool admin_pools[EXECUTOR_COUNT], pools[EXECUTOR_COUNT];
    struct queue completions;
    uv_async_t completion_signal;
    uv_idle_t busy_poll;
    uint64_t busy_poll_deadline_ns;
};

/* `dispatcher` is zeroed. Call dispatcher_stop even if this fails. */
[[nodiscard]] bool dispatcher_start(struct dispatcher *dispatcher, struct service *service,
                                    uv_loop_t *loop, size_t compute_thread_count);

/* Joins the thread pools. No request may be in progress. */
void dispatcher_stop(struct dispatcher *dispatcher);

struct session;

enum transport_state {
    TRANSPORT_READY,
    TRANSPORT_CONGESTED, /* Waiting requests do not start until session_advance is called. */
    TRANSPORT_CLOSED,    /* Waiting requests are cancelled, and running reads are interrupted. */
};

/* What the dispatcher needs from a transport. */
struct transport {
    enum transport_state (*get_state)(const struct session *session);

    /* Parses the request's parameters into a map, or fails its call. It may run on any thread, so
     * that a large message does not block the event loop. */
    bool (*parse_params)(struct request *request, msgpack_object *params);

    /* Called on a pool thread if the outcome is final there, so that a large reply can be encoded
     * off the event loop. on_done still follows. */
    void (*encode_reply)(struct request *request);

    /* Called once for every request, in order of dispatch. It destroys the request. */
    void (*on_done)(struct request *request);
};

/* One caller's queue of requests. A transport embeds it, zeroed but for the first three members. */
struct session {
    struct dispatcher *dispatcher;
    const struct transport *transport;
    struct caller caller;

    /* Private. The requests in order of arrival, and the position of each stage among them. */
    struct request *first, *last, *next_to_write, *next_to_start;
    unsigned unpipelined_count; /* Consecutive requests that arrived at an empty queue. */
    uint64_t last_latency_ns;
};

static inline struct session *request_get_session(const struct request *request)
{
    return CONTAINER_OF(request->call.caller, struct session, caller);
}

/* Queues a request that was initialized with the session's caller. One whose call has already
 * failed is completed in its turn without running. on_done may run before this returns. */
void dispatch(struct session *session, struct request *request);

/* Moves every request as far as it can go. Call it when the transport's state has changed. */
void session_advance(struct session *session);

#endif
