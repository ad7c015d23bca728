/* validation.h: validates a pair against the contracts' input rules. */
#ifndef DAEMON_METRIC_VALIDATION_H
#define DAEMON_METRIC_VALIDATION_H

#include "daemon/metric/pair_view.h"
#include "daemon/metric/validation_errors.h"

/* Adds shape, dtype and id errors to `errors`, and stores the applied adapters in `result`. `pair`
 * is readable if there are no errors. Returns false only for a failure that is not a refusal: an
 * invalid request, such as unused weights, or an allocation failure. */
[[nodiscard]] bool validate_pair(const struct contract_list *list, struct validation_errors *errors,
                                 msgpack_zone *zone, struct pair_view *pair,
                                 struct metric_result *result);

/* Like validate_pair, but only returns whether the pair is valid. */
[[nodiscard]] bool try_validate_pair(const struct contract *contract,
                                     const struct metric_input *input, msgpack_zone *zone,
                                     struct pair_view *pair);

/* Adds errors for invalid values. This is a full pass, so it is used only if the pair is already
 * refused or a kernel detected a possibly invalid value. A part's weights may all be zero. */
void validate_values(struct validation_errors *errors, bool is_part);

#endif
