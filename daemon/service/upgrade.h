/* upgrade.h: brings a ledger of any released format under the current rules. */
#ifndef DAEMON_SERVICE_UPGRADE_H
#define DAEMON_SERVICE_UPGRADE_H

#include "daemon/ledger/ledger.h"

/* Migrates the schema, checks every status against the rules that set it, appends a decision for
 * each one that the current rules change, and appends an ENTRY_RULES. */
ledger_upgrade upgrade_ledger;

#endif
