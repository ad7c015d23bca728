#include "daemon/rpc/dispatch.h"

#include <sched.h>

constexpr size_t QUERY_THREAD_COUNT = 4;
constexpr size_t LONG_THREAD_COUNT = 4;
constexpr size_t AUDIT_THREAD_COUNT = 2;
constexpr uint64_t BUSY_POLL_NS = 700'000; /* An fsync on a fast disk, plus the client's latency. */

static void post_completion(struct request *request)
{
    struct dispatcher *dispatcher = request_get_session(request)->dispatcher;

    queue_push(&dispatcher->completions, &request->task);
    uv_async_send(&dispatcher->completion_signal);
}

static void decode_and_run(struct request *request)
{
    const struct transport *transport = request_get_session(request)->transport;
    bool is_decoded = request->call.is_deferred;
    msgpack_object params;

    if (is_decoded ||
        (transport->parse_params(request, &params) && request_decode(request, &params)))
        request_run(request);
}

static void run_on_pool(struct task *task)
{
    struct request *request = CONTAINER_OF(task, struct request, task);

    decode_and_run(request);
    if (!request_needs_write(request) && !request->handler->finish)
        request_get_session(request)->transport->encode_reply(request);
    post_completion(request);
}

static bool is_pipelined(const struct request *request)
{
    return request->handler && request->handler->is_pipelined;
}

static bool can_start(const struct session *session, const struct request *request)
{
    /* A request that is not pipelined starts only as the first, so if one is running, it is first.
     */
    return session->transport->get_state(session) != TRANSPORT_CONGESTED &&
           (!session->first || request == session->first ||
            (is_pipelined(request) && is_pipelined(session->first)));
}

static void start_request(struct session *session, struct request *request)
{
    struct call *call = &request->call;

    request->state = REQUEST_PREPARED;
    if (call->is_cancelled || call_has_failed(call) || !request_authorize(request))
        return;

    enum executor executor = request->handler->executor;
    call->is_on_loop =
        executor <= EXECUTOR_COMPUTE && request->wire_bytes <= LOOP_REQUEST_BYTES_MAX;
    if (call->is_on_loop)
        decode_and_run(request);
    if (!call->is_on_loop || call->is_deferred) {
        call->is_on_loop = false;
        request->state = REQUEST_RUNNING;
        request->task.run = run_on_pool;
        struct pool *pools = session->caller.role == ROLE_ADMIN ? session->dispatcher->admin_pools
                                                                : session->dispatcher->pools;
        pool_submit(&pools[executor], &request->task);
    }
}

static void on_busy_poll(uv_idle_t *busy_poll)
{
    const struct dispatcher *dispatcher = busy_poll->data;

    if (uv_hrtime() >= dispatcher->busy_poll_deadline_ns)
        uv_idle_stop(busy_poll);
    sched_yield();
}

/* For a client that waits for each small reply, thread wakeups take longer than the work. With a
 * slow disk, polling would gain nothing. See queue_spin_wait. */
static bool is_latency_bound(const struct session *session, const struct request *request)
{
    return request->call.is_on_loop && session->unpipelined_count > 1 &&
           session->last_latency_ns < BUSY_POLL_NS;
}

static void start_busy_poll(struct dispatcher *dispatcher)
{
    dispatcher->busy_poll_deadline_ns = uv_hrtime() + BUSY_POLL_NS;
    uv_idle_start(&dispatcher->busy_poll, on_busy_poll);
}

static void on_committed(struct task *task)
{
    post_completion(CONTAINER_OF(task, struct request, call.ledger_job.task));
}

static void submit_write(struct session *session, struct request *request)
{
    struct ledger_job *job = call_make_ledger_job(&request->call, request->handler->write);

    request->state = REQUEST_WRITING;
    job->rollback_on_failure = !request->handler->records_refusals;
    job->task.run = on_committed;
    job->spin_after_commit = is_latency_bound(session, request);
    if (job->spin_after_commit)
        start_busy_poll(session->dispatcher);
    ledger_submit_job(session->dispatcher->service->ledger, job);
}

static void complete_first_request(struct session *session)
{
    struct request *request = session->first;
    struct call *call = &request->call;

    session->first = request->next;
    if (request->handler && request->handler->finish && request->is_prepared)
        request->handler->finish(call);
    session->last_latency_ns = uv_hrtime() - request->arrival_time_ns;
    if (request->method && (request->is_prepared || !call->is_cancelled))
        method_counters_add(&call->service->statistics.methods[request->method - methods],
                            session->last_latency_ns, call_has_failed(call));
    session->transport->on_done(request);
}

static void cancel_if_closed(struct session *session)
{
    if (session->first && !session->last->call.is_cancelled &&
        session->transport->get_state(session) == TRANSPORT_CLOSED)
        for (struct request *request = session->first; request; request = request->next)
            request->call.is_cancelled = true;
}

void session_advance(struct session *session)
{
    for (;;) {
        cancel_if_closed(session);

        struct request *to_write = session->next_to_write, *to_start = session->next_to_start;

        if (to_write && to_write->state == REQUEST_PREPARED) {
            session->next_to_write = to_write->next;
            if (to_write->handler && request_needs_write(to_write))
                submit_write(session, to_write);
            else
                to_write->state = REQUEST_DONE;
        } else if (session->first && session->first->state == REQUEST_DONE) {
            complete_first_request(session);
        } else if (to_start && can_start(session, to_start)) {
            session->next_to_start = to_start->next;
            start_request(session, to_start);
        } else {
            return;
        }
    }
}

void dispatch(struct session *session, struct request *request)
{
    request->method = method_find(request->method_name);
    request->handler = request->method ? handler_get(request->method) : nullptr;
    request->arrival_time_ns = uv_hrtime();
    session->unpipelined_count = session->first ? 0 : session->unpipelined_count + 1;
    *(session->first ? &session->last->next : &session->first) = request;
    session->last = request;
    if (!session->next_to_write)
        session->next_to_write = request;
    if (!session->next_to_start)
        session->next_to_start = request;
    session_advance(session);
}

static void on_completions(uv_async_t *completion_signal)
{
    struct dispatcher *dispatcher = completion_signal->data;

    for (struct task *task = queue_take_all(&dispatcher->completions), *next; task; task = next) {
        struct request *request = CONTAINER_OF(task, struct request, task);

        next = task->next;
        request->state = request->state == REQUEST_RUNNING ? REQUEST_PREPARED : REQUEST_DONE;
        session_advance(request_get_session(request));
    }
}

bool dispatcher_start(struct dispatcher *dispatcher, struct service *service, uv_loop_t *loop,
                      size_t compute_thread_count)
{
    const size_t thread_counts[EXECUTOR_COUNT] = {
        [EXECUTOR_COMPUTE] = compute_thread_count,
        [EXECUTOR_QUERY] = QUERY_THREAD_COUNT,
        [EXECUTOR_LONG] = LONG_THREAD_COUNT,
        [EXECUTOR_AUDIT] = AUDIT_THREAD_COUNT,
    };
    bool started = uv_async_init(loop, &dispatcher->completion_signal, on_completions) == 0;

    dispatcher->service = service;
    uv_idle_init(loop, &dispatcher->busy_poll);
    dispatcher->completion_signal.data = dispatcher->busy_poll.data = dispatcher;
    service->statistics.start_time_ns = uv_hrtime();
    queue_init(&dispatcher->completions);
    for (enum executor executor = 0; executor < EXECUTOR_COUNT; executor++) {
        bool use_batch_scheduling = executor != EXECUTOR_QUERY;
        started &= pool_start(&dispatcher->admin_pools[executor], thread_counts[executor],
                              use_batch_scheduling);
        started &=
            pool_start(&dispatcher->pools[executor], thread_counts[executor], use_batch_scheduling);
    }
    return started;
}

void dispatcher_stop(struct dispatcher *dispatcher)
{
    for (enum executor executor = 0; executor < EXECUTOR_COUNT; executor++) {
        pool_stop(&dispatcher->admin_pools[executor]);
        pool_stop(&dispatcher->pools[executor]);
    }
}
