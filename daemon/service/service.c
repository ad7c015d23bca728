#include "daemon/service/service.h"

#include "daemon/ledger/upload.h"

struct startup_job {
    struct ledger_job ledger_job;
    struct service *service;
    bool is_read_only;
};

static bool store_runtime(struct ledger_job *job, struct transaction *transaction)
{
    struct service *service = CONTAINER_OF(job, struct service, runtime_job);

    runtime_store(&service->runtime, transaction);
    return true;
}

static bool restore_state(struct ledger_job *job, struct transaction *transaction)
{
    const struct startup_job *startup = CONTAINER_OF(job, struct startup_job, ledger_job);
    struct service *service = startup->service;

    if (!startup->is_read_only)
        ledger_discard_uploads(service->ledger, transaction);
    return tokens_load(&service->tokens, transaction, job->error);
}

bool service_start(struct service *service, const struct service_options *options,
                   struct error *error)
{
    struct startup_job read_job = {
        {.work = restore_state, .error = error}, service, options->is_read_only};

    *service = (struct service){
        .retain = options->retain,
        .runtime_job = {.work = store_runtime, .error = error},
        .copy = options->copy,
    };
    array_cache_init(&service->arrays, options->cache_bytes_max);
    if (!runtime_init(&service->runtime, options->kernel, error))
        return false;
    service->ledger = ledger_open(options->ledger_path, options->upgrade, error);
    if (!service->ledger)
        return false;
    if (options->is_read_only)
        ledger_defer_job(service->ledger, &service->runtime_job);
    if ((options->is_read_only || ledger_get_upgrade_damage(service->ledger) ||
         ledger_write(service->ledger, &service->runtime_job)) &&
        ledger_read(service->ledger, &read_job.ledger_job))
        return true;
    service_stop(service);
    return false;
}

void service_stop(struct service *service)
{
    ledger_close(service->ledger);
    array_cache_clear(&service->arrays);
    tokens_free(service->tokens);
}
