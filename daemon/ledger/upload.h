/* upload.h: writes large values in batches of a few megabytes, one commit each, so that they do not
 * block other writes.
 *
 * An upload is only an optimization. It is invisible until values_store completes it, and
 * values_store writes any missing chunks, so uploads of the same values may overlap or be discarded
 * at any time. */
#ifndef DAEMON_LEDGER_UPLOAD_H
#define DAEMON_LEDGER_UPLOAD_H

#include "daemon/ledger/entries.h"

/* Writes all of `bytes` except chunk 0, or nothing if they fit in one batch. If they are already
 * stored, repairs any damage instead. Blocks, so it must not be called from a job. Fails with
 * storage_failed if disk space is insufficient. When `zone` is destroyed, the upload is discarded
 * unless it has been completed. */
[[nodiscard]] bool ledger_upload_values(struct ledger *ledger, const struct digest *digest,
                                        struct slice bytes, struct slice created_by,
                                        msgpack_zone *zone, struct error *error);

/* Queues jobs that discard all incomplete uploads, such as those that a crash interrupted. */
void ledger_discard_uploads(struct ledger *ledger, struct transaction *transaction);

/* Counts the uploads that have no later `values` or `drop` entry. Returns whether each of them has
 * chunks and is incomplete. */
[[nodiscard]] bool ledger_check_uploads(struct transaction *transaction, int64_t *count);

#endif
