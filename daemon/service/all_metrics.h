/* all_metrics.h: the metric name `all`. It selects every metric without a parameter, as
 * optional contracts. Those that have no score for the inputs are reported as omitted. */
#ifndef DAEMON_SERVICE_ALL_METRICS_H
#define DAEMON_SERVICE_ALL_METRICS_H

#include "daemon/service/scoring.h"

/* Appends the base forms to `list`. */
[[nodiscard]] bool all_metrics_append(struct call *call, struct contract_list *list);

/* Before scoring: gives the optional contracts the form that `input` requires, and removes those
 * that have no such form or that the request also names. */
[[nodiscard]] bool all_metrics_select_forms(struct call *call, struct metric_selection *selection,
                                            const struct metric_input *input);

/* After scoring: removes the refused contracts from `scoring->metric` and `scoring->result`. */
[[nodiscard]] bool all_metrics_remove_refused(struct call *call, struct scoring *scoring);

#endif
