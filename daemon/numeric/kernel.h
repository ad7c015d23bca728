/* kernel.h: run-time selection among the instruction sets that the kernels are compiled for. */
#ifndef DAEMON_NUMERIC_KERNEL_H
#define DAEMON_NUMERIC_KERNEL_H

#include "daemon/numeric/ball_kernel.h"
#include "daemon/numeric/exact_kernel.h"
#include "daemon/numeric/term_kernel.h"

struct kernel {
    const char *name;
    ball_kernel *sum_with_bounds;
    exact_kernel *sum_exactly;
    term_kernel *compute_terms;
};

/* Must be set before anything is summed, and before other threads start. */
extern const struct kernel *active_kernel;

/* The kernels that this CPU supports, fastest first. Returns nullptr past the last. */
const struct kernel *kernel_get_supported(size_t index);

#endif
