/* audit.h: verifies the hash chain, and that the rest of the database is consistent with it. */
#ifndef DAEMON_LEDGER_AUDIT_H
#define DAEMON_LEDGER_AUDIT_H

#include "daemon/ledger/damage.h"
#include "daemon/ledger/entries.h"

/* Checks the schema, the chain, the index, the retained values and SQLite's own structures, and
 * that `head`, if known, is the hash of some entry. Returns false if it finds damage or the
 * transaction fails. */
[[nodiscard]] bool ledger_audit(struct transaction *transaction, const struct digest *head,
                                struct audit *audit);

/* Migrates from format `version`, and checks the schema, the chain and the index, because an
 * upgrade that overwrote them would hide damage. Call ledger_finish_audit whatever the result. */
[[nodiscard]] bool ledger_audit_and_migrate(struct transaction *transaction, int64_t version,
                                            struct audit *audit);

/* Converts a corruption error of `transaction` into damage. Returns false like ledger_audit. */
[[nodiscard]] bool ledger_finish_audit(struct transaction *transaction, struct audit *audit);

#endif
