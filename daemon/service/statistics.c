#include "daemon/service/statistics.h"

#include <math.h>

void method_counters_add(struct method_counters *counters, uint64_t latency_ns, bool failed)
{
    int exponent = 63 - __builtin_clzll(latency_ns | 8);

    counters->request_count++;
    counters->error_count += failed;
    counters->total_ns += latency_ns;
    counters->latency_histogram[exponent * 8 + (latency_ns >> (exponent - 3) & 7)]++;
}

double method_counters_get_quantile_seconds(const struct method_counters *counters, double quantile)
{
    uint64_t rank = (uint64_t)ceil(quantile * (double)counters->request_count), cumulative = 0;
    int bucket = 0;

    while ((cumulative += counters->latency_histogram[bucket]) < rank)
        bucket++;
    return ldexp(9 + bucket % 8, bucket / 8 - 3) / 1e9;
}
