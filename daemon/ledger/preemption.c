#include "daemon/ledger/preemption.h"

#include <time.h>
#include <uv.h>

constexpr uint64_t GRACE_PERIOD_NS = 100'000'000;
constexpr int TIMEOUT_SECONDS = 3; /* SQLite cannot interrupt every operation. */

void preemption_init(struct preemption *preemption)
{
    *preemption = (struct preemption){.lock = PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP};
}

void preemption_begin_read(struct preemption *preemption)
{
    pthread_rwlock_rdlock(&preemption->lock);
}

void preemption_end_read(struct preemption *preemption)
{
    pthread_rwlock_unlock(&preemption->lock);
}

bool preemption_is_due(const struct preemption *preemption)
{
    uint64_t deadline_ns = preemption->deadline_ns;

    return deadline_ns != 0 && uv_hrtime() >= deadline_ns;
}

void preemption_begin(struct preemption *preemption)
{
    struct timespec timeout;

    timespec_get(&timeout, TIME_UTC);
    timeout.tv_sec += TIMEOUT_SECONDS;
    preemption->deadline_ns = uv_hrtime() + GRACE_PERIOD_NS;
    preemption->is_locked = pthread_rwlock_timedwrlock(&preemption->lock, &timeout) == 0;
    preemption->deadline_ns = 0;
}

void preemption_end(struct preemption *preemption)
{
    if (preemption->is_locked)
        pthread_rwlock_unlock(&preemption->lock);
}
