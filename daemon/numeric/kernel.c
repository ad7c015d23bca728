#include "daemon/numeric/kernel.h"

#include "schema/slice.h"

/* Fastest first. A CPU that supports one entry supports all later ones. */
static const struct kernel kernels[] = {
#ifdef __x86_64__
    {"avx512", sum_with_bounds_avx512, sum_exactly_avx512, compute_terms_avx512},
    {"avx2", sum_with_bounds_avx2, sum_exactly_avx2, compute_terms_avx2},
#endif
    {"baseline", sum_with_bounds_baseline, sum_exactly_baseline, compute_terms_baseline},
};

const struct kernel *active_kernel;

static size_t count_unsupported_kernels(void)
{
#ifdef __x86_64__
    if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma"))
        return 2;
    if (!__builtin_cpu_supports("avx512f"))
        return 1;
#endif
    return 0;
}

const struct kernel *kernel_get_supported(size_t index)
{
    size_t first_index = count_unsupported_kernels();

    return index < COUNT_OF(kernels) - first_index ? &kernels[first_index + index] : nullptr;
}
