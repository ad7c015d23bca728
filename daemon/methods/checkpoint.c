/* checkpoint: copies the WAL into the database file. */
#include "daemon/methods/handler.h"

struct checkpoint_job {
    bool is_passive;
};

static bool request_checkpoint(struct call *call)
{
    const struct checkpoint_job *job = call->job;

    ledger_request_checkpoint(call->transaction,
                              job->is_passive ? CHECKPOINT_PASSIVE : CHECKPOINT_COPY);
    return true;
}

static const struct field checkpoint_params[] = {
    FIELD(struct checkpoint_job, is_passive, "passive", BOOL),
};

const struct handler checkpoint_handler = {
    .job_size = sizeof(struct checkpoint_job),
    .params = {FIELDS(checkpoint_params)},
    .executor = EXECUTOR_LOOP,
    .write = request_checkpoint,
};
