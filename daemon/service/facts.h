/* facts.h: converts a resolved import into the input of the recovery rules. */
#ifndef DAEMON_SERVICE_FACTS_H
#define DAEMON_SERVICE_FACTS_H

#include "daemon/ledger/entries.h"
#include "daemon/recovery/rules.h"

/* Returns the facts in the entry itself, for the current rules. */
struct facts make_import_facts(const struct entry *import);

/* Also reads the facts that other entries record, except those about the metric version. `import`
 * may be an ENTRY_AMENDMENT that is about to be appended. */
struct facts load_import_facts(struct transaction *transaction, const struct entry *import,
                               msgpack_zone *scratch);

#endif
