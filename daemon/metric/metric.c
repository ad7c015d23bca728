#include "daemon/metric/metric.h"

#include "daemon/metric/controls.h"
#include "daemon/metric/id_index.h"
#include "daemon/metric/reference.h"
#include "daemon/numeric/kernel.h"

const char *metric_get_kernel_name(size_t index)
{
    const struct kernel *kernel = kernel_get_supported(index);

    return kernel ? kernel->name : nullptr;
}

static bool select_kernel(const char *name, struct error *error)
{
    const struct kernel *kernel;

    for (size_t i = 0; (kernel = kernel_get_supported(i)); i++) {
        if (!name || strcmp(name, kernel->name) == 0) {
            active_kernel = kernel;
            return true;
        }
    }
    error_set(error, ERROR_BAD_REQUEST,
              "kernel \"%.*s\" is unknown or not supported by this CPU; use one of:",
              SLICE_ARGS(slice_from_string(name)));
    for (size_t i = 0; (kernel = kernel_get_supported(i)); i++)
        error_append(error, " %s", kernel->name);
    return false;
}

bool metric_init(const char *kernel_name, struct metric_runtime *runtime, struct error *error)
{
    if (!select_kernel(kernel_name, error))
        return false;
    if (!id_index_init_hash_key())
        return fail(error, ERROR_INTERNAL, "cannot generate the id hash key: getrandom failed");
    *runtime = (struct metric_runtime){
        .kernel = active_kernel->name,
        .reference = REFERENCE_REVISION,
        .dtype_policy = "float64 only; widened losslessly on request",
        .tolerance = REFERENCE_TOLERANCE,
    };
    return controls_run_all(&runtime->controls_passed, error);
}
