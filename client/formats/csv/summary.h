/* summary.h: rejects a last row that may summarize the other rows, unless options say it is data.
 */
#ifndef CLIENT_FORMATS_CSV_SUMMARY_H
#define CLIENT_FORMATS_CSV_SUMMARY_H

#include "client/formats/csv/chunk.h"

/* Fails if every numeric column that `query` has read ends in the sum or the mean of its other
 * values, and a coincidence is improbable. */
[[nodiscard]] bool csv_check_summary_values(const struct csv_query *query, struct error *error);

#endif
