#include "daemon/service/call.h"

#include <inttypes.h>

static bool run_step(struct ledger_job *job, struct transaction *transaction)
{
    struct call *call = CONTAINER_OF(job, struct call, ledger_job);

    call->transaction = transaction;
    bool succeeded = call->ledger_step(call);
    call->transaction = nullptr;
    return succeeded;
}

struct ledger_job *call_make_ledger_job(struct call *call, call_step *step)
{
    call->ledger_step = step;
    call->ledger_job = (struct ledger_job){
        .work = run_step,
        .error = &call->failure.error,
        .is_cancelled = &call->is_cancelled,
        .rollback_on_failure = true,
    };
    return &call->ledger_job;
}

bool call_read(struct call *call, call_step *step)
{
    struct ledger_job *job = call_make_ledger_job(call, step);

    job->is_preemptible = call->caller->role < ROLE_ADMIN;
    bool succeeded = ledger_read(call->service->ledger, job);
    call->failure.is_retryable |= job->was_preempted;
    return succeeded;
}

bool call_write(struct call *call, call_step *step)
{
    return ledger_write(call->service->ledger, call_make_ledger_job(call, step));
}

void *call_allocate(struct call *call, size_t count, size_t size)
{
    void *memory = zone_allocate(call->zone, count, size);

    if (!memory) {
        (void)call_fail_out_of_memory(call);
        return nullptr;
    }
    return memset(memory, 0, count * size);
}

void *call_append_item(struct call *call, struct list *list, size_t item_size)
{
    bool is_full = (list->count & (list->count - 1)) == 0; /* The capacity is a power of two. */

    if (is_full) {
        void *items = call_allocate(call, list->count ? 2 * list->count : 1, item_size);
        if (!items)
            return nullptr;
        list->items = list->count ? memcpy(items, list->items, list->count * item_size) : items;
    }
    return (char *)list->items + list->count++ * item_size;
}

bool call_copy_string(struct call *call, struct slice *text)
{
    if (!text->bytes)
        return true;
    *text = zone_copy_slice(call->zone, *text);
    return text->bytes || call_fail_out_of_memory(call);
}

bool call_check_retention(struct call *call)
{
    return call->service->retain ||
           call_fail(call, ERROR_FORBIDDEN,
                     "this daemon runs with --no-retain and stores no values; remove retain and "
                     "any arrays to be stored from the request");
}

bool call_check_page_size(struct call *call, int64_t *limit)
{
    if (*limit == 0)
        *limit = PAGE_ITEMS_DEFAULT;
    return *limit <= PAGE_ITEMS_MAX ||
           call_fail(call, ERROR_TOO_LARGE,
                     "limit must be at most %d, got %" PRId64 "; paginate with after",
                     PAGE_ITEMS_MAX, *limit);
}
