/* statistics.h: request counters and latencies. Only the event loop's thread uses them. */
#ifndef DAEMON_SERVICE_STATISTICS_H
#define DAEMON_SERVICE_STATISTICS_H

#include <stdint.h>

#include "schema/method.h"

constexpr int LATENCY_BUCKET_COUNT = 64 * 8; /* Eight for each power of two of nanoseconds. */

struct method_counters {
    int64_t request_count, error_count;
    uint64_t total_ns;
    uint64_t latency_histogram[LATENCY_BUCKET_COUNT];
};

struct statistics {
    uint64_t start_time_ns; /* From uv_hrtime. */
    struct method_counters methods[METHOD_COUNT];

    /* Owned by the transport. */
    const size_t *message_bytes_max, *connection_count, *buffered_bytes;
};

void method_counters_add(struct method_counters *counters, uint64_t latency_ns, bool failed);

/* The upper bound of the bucket that contains the quantile, so at most an eighth too high. There
 * must be at least one request. */
double method_counters_get_quantile_seconds(const struct method_counters *counters,
                                            double quantile);

#endif
