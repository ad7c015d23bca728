/* damage.h: the result of auditing a ledger. */
#ifndef DAEMON_LEDGER_DAMAGE_H
#define DAEMON_LEDGER_DAMAGE_H

#include "schema/digest.h"
#include "schema/error.h"

constexpr char NOT_UPGRADED_MESSAGE[] =
    "the ledger is damaged, so it was not upgraded to the current rules and is read-only; run "
    "`pairscore verify` for the cause, then undo that change, restore an intact backup, or use the "
    "release that wrote the ledger";

struct audit {
    int64_t array_count;          /* The number of retained arrays that were verified. */
    int64_t damaged_seq;          /* The first damaged entry, or 0 if no entry is identified. */
    struct digest damaged_values; /* Known if the damage is in stored values. */
    struct error damage;          /* Its code is ERROR_NONE if no damage was found. */
};

/* Records damage with a printf-style message, and evaluates to false. */
#define audit_report_damage(audit, seq, ...) \
    ((audit)->damaged_seq = (seq), fail(&(audit)->damage, ERROR_STORAGE_FAILED, __VA_ARGS__))

#endif
