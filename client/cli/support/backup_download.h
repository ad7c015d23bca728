/* backup_download.h: requests a snapshot of the ledger from the daemon, and downloads it. */
#ifndef CLIENT_CLI_SUPPORT_BACKUP_DOWNLOAD_H
#define CLIENT_CLI_SUPPORT_BACKUP_DOWNLOAD_H

#include "client/cli/support/invocation.h"
#include "client/lib/pairscore.h"

/* Creates `path` through output_file.h. Returns the result of `backup`, which the caller frees. Any
 * failure exits. */
[[nodiscard]] struct pairscore_value *download_backup(struct invocation *invocation,
                                                      const char *path);

#endif
