#include "daemon/metric/broadcast.h"

bool broadcast_shapes(const struct shape *a, const struct shape *b, struct shape *result)
{
    const struct shape *shorter = a->ndim < b->ndim ? a : b;

    *result = shorter == a ? *b : *a;
    int64_t *axes = result->axes + (result->ndim - shorter->ndim);
    for (int i = 0; i < shorter->ndim; i++) {
        if (axes[i] == 1)
            axes[i] = shorter->axes[i];
        else if (shorter->axes[i] != 1 && shorter->axes[i] != axes[i])
            return false;
    }
    return true;
}
