/* metric.h: the metric layer, which scores a pair exactly under a contract or refuses it.
 *
 * Other layers include only this header. The layer performs no I/O, and is thread-safe after
 * metric_init. Inputs are borrowed for the duration of a call; variable-size results are allocated
 * from the caller's zone. */
#ifndef DAEMON_METRIC_METRIC_H
#define DAEMON_METRIC_METRIC_H

#include "daemon/metric/all_pairs.h"
#include "daemon/metric/batch_means.h"
#include "daemon/metric/contract.h"
#include "daemon/metric/diagnosis.h"
#include "daemon/metric/score.h"

/* This layer's members of the runtime record. */
struct metric_runtime {
    const char *kernel, *reference, *dtype_policy, *tolerance;
    size_t controls_passed;
};

/* Selects the kernel named `kernel_name`, or the fastest supported one if it is nullptr, and runs
 * every contract's release controls on it. Nothing may be scored unless this succeeds. */
[[nodiscard]] bool metric_init(const char *kernel_name, struct metric_runtime *runtime,
                               struct error *error);

/* The kernels that this CPU supports, fastest first. Returns nullptr past the last. */
const char *metric_get_kernel_name(size_t index);

#endif
