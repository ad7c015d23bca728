/* migrations.h: identifies a ledger file and upgrades its schema. Private to ledger/. */
#ifndef DAEMON_LEDGER_MIGRATIONS_H
#define DAEMON_LEDGER_MIGRATIONS_H

#include "daemon/ledger/transaction.h"

constexpr int64_t LATEST_VERSION = 2;

constexpr uint32_t APPLICATION_ID = 0x50616972; /* "Pair" in ASCII. */

/* Stores the format version, 0 for an empty file, without writing to the file. Fails with
 * bad_request if the file is not a ledger or its version is newer than this build supports. */
[[nodiscard]] bool migrations_read_version(struct transaction *transaction, const char *path,
                                           int64_t *version, struct error *error);

/* Applies the migrations between two format versions. An error is recorded in `transaction`. */
void migrations_apply(struct transaction *transaction, int64_t from_version, int64_t to_version);

#endif
