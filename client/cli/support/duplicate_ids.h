/* duplicate_ids.h: finds two manifest rows with the same id and different content.
 *
 * The daemon detects this only within one batch. Digests of the rows are partitioned by id into
 * temporary files, so the search holds one partition in memory at a time. I/O errors exit. */
#ifndef CLIENT_CLI_SUPPORT_DUPLICATE_IDS_H
#define CLIENT_CLI_SUPPORT_DUPLICATE_IDS_H

#include <stdio.h>

#include "client/formats/manifest/manifest.h"

/* Initialize with {}. */
struct duplicate_ids {
    FILE *partitions[64];
};

void duplicate_ids_add_row(struct duplicate_ids *ids, const struct manifest_row *row);

/* Returns whether two rows conflict, and stores the line numbers of the first conflict. Closes the
 * temporary files. */
[[nodiscard]] bool duplicate_ids_find_conflict(struct duplicate_ids *ids, size_t *earlier_line,
                                               size_t *later_line);

#endif
