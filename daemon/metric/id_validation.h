/* id_validation.h: validates observation ids, and implements the `align` adapter. */
#ifndef DAEMON_METRIC_ID_VALIDATION_H
#define DAEMON_METRIC_ID_VALIDATION_H

#include "daemon/metric/validation_errors.h"

/* Compares the input's two id lists, and adds their errors to `errors`. If the lists differ only in
 * order and `align` is permitted, adds it to `*applied_adapters` and stores the prediction's row
 * for each target row in `*prediction_rows`. Fails only if memory allocation fails. */
[[nodiscard]] bool validate_ids(struct validation_errors *errors, msgpack_zone *zone,
                                const uint32_t **prediction_rows, unsigned *applied_adapters);

/* Fails with id_mismatch if an id is duplicated, only some parts have ids, or the id types differ;
 * and with bad_request if the number of ids is not `row_count`, the total over all parts. */
[[nodiscard]] bool validate_part_ids(const struct metric_part *parts, size_t part_count,
                                     uint64_t row_count, struct error *error);

#endif
