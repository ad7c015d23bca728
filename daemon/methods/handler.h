/* handler.h: how a method is decoded, executed and encoded.
 *
 * Each row of schema/methods.def has one handler, named IDENTIFIER_handler. Its field tables
 * describe a job struct, which holds the method's parameters and results; service/call.h defines
 * the steps. schema/protocol.md documents the same tables. */
#ifndef DAEMON_METHODS_HANDLER_H
#define DAEMON_METHODS_HANDLER_H

#include "daemon/service/call.h"
#include "schema/method.h"

/* Where a request is decoded, prepared and read. */
enum executor {
    EXECUTOR_LOOP,    /* The event loop. A large request is refused. */
    EXECUTOR_COMPUTE, /* The event loop for a small request, else the compute pool. */
    EXECUTOR_QUERY,   /* The pool for short ledger reads. */
    EXECUTOR_LONG,    /* The pool for jobs that may take minutes. */
    EXECUTOR_AUDIT, /* The pool for reads of the entire ledger, which must not delay other jobs. */
    EXECUTOR_COUNT
};

struct handler {
    size_t job_size;
    struct record params, result;
    void (*encode)(msgpack_packer *packer, const void *job); /* Replaces `result` if set. */

    enum executor executor;
    call_step *prepare, *read, *write, *finish; /* Each may be nullptr. */

    /* It may be prepared while other pipelined requests of the same caller are in progress. Any
     * other request runs alone. */
    bool is_pipelined;
    /* The entries that a failed `write` appended are committed instead of rolled back. */
    bool records_refusals;
};

#define METHOD(identifier, ...) extern const struct handler identifier##_handler;
#include "schema/methods.def"

const struct handler *handler_get(const struct method *method);

#endif
