/* replace.h: replaces a ledger with another file, for `pairscore restore`. */
#ifndef DAEMON_REPLACE_H
#define DAEMON_REPLACE_H

#include "daemon/ledger/files.h"
#include "schema/error.h"

/* Renames `replacement_path` to the ledger's path atomically. The replaced ledger and its WAL are
 * kept at `kept_path`, which is empty if the ledger was. The caller holds the ledger's lock. */
[[nodiscard]] bool replace_ledger(const struct ledger_files *ledger, const char *replacement_path,
                                  char kept_path[static PATH_MAX], struct error *error);

#endif
