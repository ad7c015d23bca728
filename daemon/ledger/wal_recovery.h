/* wal_recovery.h: ensures that the WAL which SQLite finds beside a ledger belongs to that ledger.
 * Private to ledger/.
 *
 * A WAL is applied without further checks only if the database file has not changed since the WAL's
 * last write. Otherwise the contents decide, in time linear in the ledger's size. A WAL of another
 * file is renamed to LEDGER-wal.stale. */
#ifndef DAEMON_LEDGER_WAL_RECOVERY_H
#define DAEMON_LEDGER_WAL_RECOVERY_H

#include "daemon/ledger/files.h"
#include "schema/error.h"

/* The caller holds the ledger's lock, and has no connection to it. `is_overwritten` is whether it
 * has observed another process write to the database file. */
[[nodiscard]] bool recover_wal(const struct ledger_files *files, bool is_overwritten,
                               struct error *error);

#endif
