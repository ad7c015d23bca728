/* batch_means.h: the unweighted mean of per-batch scores, which is what a training loop logs. It
 * differs from the score if the last batch is shorter or the metric is not a mean over rows. */
#ifndef DAEMON_METRIC_BATCH_MEANS_H
#define DAEMON_METRIC_BATCH_MEANS_H

#include "daemon/metric/contract.h"
#include "daemon/metric/input.h"

/* Each is the correctly rounded mean of the correctly rounded scores of the batches. It is NaN if
 * the score of any batch is undefined or overflows. */
struct batch_means {
    double paired, all_pairs;
};

/* Splits the rows, in the target's order, into consecutive batches of `batch_size` > 0 rows.
 * metric_score must have accepted `input`. Fails only if memory allocation fails. */
[[nodiscard]] bool metric_compute_batch_means(const struct contract *contract,
                                              const struct metric_input *input, size_t batch_size,
                                              msgpack_zone *zone, struct batch_means *means);

#endif
