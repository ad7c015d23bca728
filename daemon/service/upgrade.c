#include "daemon/service/upgrade.h"

#include "daemon/base/log.h"
#include "daemon/service/reclassify.h"

static int find_revision_in_force(struct transaction *transaction, msgpack_zone *zone)
{
    int revision = RULES_REVISION;
    struct entry entry;

    while (revision > 1 &&
           !ledger_find_by_name(transaction, ENTRY_RULES, rules_get_name(revision), zone, &entry))
        revision--;
    return revision;
}

static void upgrade_rules(struct transaction *transaction, struct audit *audit)
{
    /* A search without conditions keeps nothing in this zone, so lookups may reset it. */
    msgpack_zone *zone = ledger_reset_scratch_zone(transaction);
    struct caller caller = {.name = slice_from_string("upgrade")};
    struct call call = {.caller = &caller, .zone = zone, .transaction = transaction};
    struct classifier old_rules = {.call = &call,
                                   .old_revision = find_revision_in_force(transaction, zone)};
    struct reason_counts counts = {};
    struct classifier new_rules = {
        .call = &call, .counts = &counts, .note = slice_from_string("the recovery rules changed")};
    struct entry rules = {
        .kind = ENTRY_RULES, .created_by = caller.name, .name = rules_get_name(RULES_REVISION)};

    /* Reclassifying would overwrite a forged status, and `verify` would then succeed. */
    if (old_rules.old_revision == RULES_REVISION || !audit_reasons(&old_rules, audit))
        return;
    reclassify_all(&new_rules);
    ledger_append_or_fail(transaction, &rules);
    if (counts.changed_count > 0)
        log_event("%s reclassifies %s scores; `pairscore log` lists them", rules.name.bytes,
                  format_count((uint64_t)counts.changed_count).text);
}

bool upgrade_ledger(struct transaction *transaction, int64_t version, struct audit *audit)
{
    if (ledger_audit_and_migrate(transaction, version, audit))
        upgrade_rules(transaction, audit);
    return ledger_finish_audit(transaction, audit);
}
