/* call.h: the context of one RPC call.
 *
 * A method defines a job struct, which holds its parameters and results, and these optional steps:
 *
 *   prepare        computes, never on the writer thread; may use call_read and call_write
 *   read or write  runs in a transaction
 *   finish         runs on the event loop after any commit, even if `read` or `write` failed
 *
 * The steps run sequentially, so a call needs no locks. */
#ifndef DAEMON_SERVICE_CALL_H
#define DAEMON_SERVICE_CALL_H

#include "daemon/base/payload.h"
#include "daemon/base/role.h"
#include "daemon/ledger/entries.h"
#include "daemon/service/caller.h"
#include "daemon/service/service.h"

/* An error and the `details` of its reply. */
struct failure {
    struct error error;
    struct slice field;            /* The invalid parameter. */
    struct optional_integer index; /* The invalid item of a list. */
    bool is_retryable;             /* The same request may succeed later. */

    /* For a refusal: its entry's id, and the members of struct metric_refusal. */
    struct slice refusal_id;
    unsigned needs;
    size_t problem_size;
};

struct call;

/* On failure, sets `call->failure` and returns false. */
typedef bool call_step(struct call *call);

struct call {
    struct service *service;
    struct caller *caller;
    msgpack_zone *zone; /* Valid until the reply is written. */
    struct payload *payloads;
    void *job;
    struct transaction *transaction; /* nullptr outside a transaction. */

    bool is_on_loop;   /* `prepare` is on the event loop, so it must not block or use the ledger. */
    bool is_deferred;  /* `prepare` returned false without an error, and must be rerun on a pool. */
    bool is_completed; /* `prepare` has produced the result, so `write` is skipped. */

    struct failure failure;
    atomic_bool is_cancelled; /* The client has disconnected, so ledger reads are interrupted. */

    /* Set by call_make_ledger_job. */
    struct ledger_job ledger_job;
    call_step *ledger_step;
};

/* These set the call's error and evaluate to false. */
#define call_fail(call, ...) fail(&(call)->failure.error, __VA_ARGS__)
#define call_fail_out_of_memory(call) fail_out_of_memory(&(call)->failure.error)

/* Fails with bad_request, and reports `name` as the invalid parameter. */
#define call_reject(call, name, ...)                  \
    ((call)->failure.field = slice_from_string(name), \
     call_fail(call, ERROR_BAD_REQUEST, __VA_ARGS__))

/* Initializes `call->ledger_job` to run `step`, and returns it. */
struct ledger_job *call_make_ledger_job(struct call *call, call_step *step);

/* These run `step` in a transaction and block until it completes. A failed write is rolled back. A
 * checkpoint may preempt the read of a caller who is not an admin; that failure is retryable. */
[[nodiscard]] bool call_read(struct call *call, call_step *step);
[[nodiscard]] bool call_write(struct call *call, call_step *step);

/* Allocates zeroed memory in the call's zone. If out of memory, fails the call and returns nullptr.
 */
[[nodiscard]] void *call_allocate(struct call *call, size_t count, size_t size);

/* Appends a zeroed item to `list` and returns it, invalidating pointers to the other items. `list`
 * must grow only through this function. Fails like call_allocate. */
[[nodiscard]] void *call_append_item(struct call *call, struct list *list, size_t item_size);

/* Replaces `*text`, unless it is absent, with a copy in the call's zone. */
[[nodiscard]] bool call_copy_string(struct call *call, struct slice *text);

/* For failures that cannot be returned, such as those in a search visitor. */
static inline bool call_has_failed(const struct call *call)
{
    return call->failure.error.code != ERROR_NONE;
}

/* Fails with forbidden if the daemon runs with --no-retain. */
[[nodiscard]] bool call_check_retention(struct call *call);

/* Replaces a `*limit` of 0 with PAGE_ITEMS_DEFAULT. Fails if it exceeds PAGE_ITEMS_MAX. */
[[nodiscard]] bool call_check_page_size(struct call *call, int64_t *limit);

#endif
