/* reason_counts.h: artifact counts by status and reason, summed over one or more results. */
#ifndef CLIENT_CLI_SUPPORT_REASON_COUNTS_H
#define CLIENT_CLI_SUPPORT_REASON_COUNTS_H

#include "client/lib/pairscore.h"
#include "schema/json_writer.h"

static constexpr size_t REASON_COUNTS_ROWS_MAX = 64;

struct reason_count {
    char status[32], reason[64];
    int64_t artifact_count, repaired_count;
};

struct reason_counts {
    size_t row_count;
    struct reason_count rows[REASON_COUNTS_ROWS_MAX];
};

/* Adds the `counts` member of `result`, and `repaired` if it has one. */
void reason_counts_add(struct reason_counts *counts, const struct pairscore_value *result);

/* Returns the number of artifacts with the given status or reason, or of all for nullptr. */
int64_t reason_counts_get_total(const struct reason_counts *counts, const char *status_or_reason);

/* Sorts the rows by status and reason, and prints them under `title`, unless there are none. */
void reason_counts_print(struct reason_counts *counts, const char *title);

/* Writes an array in the format of the protocol's `counts`. */
void reason_counts_write_json(const struct reason_counts *counts, struct json_writer *writer);

#endif
