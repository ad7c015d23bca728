/* scan.h: runs a query over the body of a table, on several threads if the table is large. */
#ifndef CLIENT_FORMATS_CSV_SCAN_H
#define CLIENT_FORMATS_CSV_SCAN_H

#include "client/formats/csv/chunk.h"

/* Sets the array or the ids of each selection's input, which borrow from `zone`. The results and
 * the error are those of a sequential read, for any thread count. */
[[nodiscard]] bool csv_scan_table(const struct csv_query *query,
                                  struct csv_skipped_rows *skipped_rows, msgpack_zone *zone,
                                  struct error *error);

#endif
