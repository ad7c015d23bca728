/* entries.h: appends and looks up entries within a transaction.
 *
 * Each ledger_find_* function returns whether an entry was found, and copies its slices into
 * `zone`. */
#ifndef DAEMON_LEDGER_ENTRIES_H
#define DAEMON_LEDGER_ENTRIES_H

#include "daemon/ledger/chain.h"
#include "daemon/ledger/entry.h"
#include "daemon/ledger/ledger.h"

struct chain_head ledger_get_head(const struct transaction *transaction);

bool ledger_has_failed(const struct transaction *transaction);

/* Clears and returns the transaction's scratch zone, for lookups in a loop. */
msgpack_zone *ledger_reset_scratch_zone(struct transaction *transaction);

/* Appends `entry` and sets its `seq`, `created_at`, `status` and `hash`. Returns false and writes
 * nothing if its `id` exists, if the artifact in `supersedes` already has a successor, or if the
 * transaction has failed. */
[[nodiscard]] bool ledger_append(struct transaction *transaction, struct entry *entry);

/* ledger_append for an entry that cannot conflict: it has no `id` and no `supersedes`, or the
 * caller has checked both in this transaction. A conflict fails the transaction. */
void ledger_append_or_fail(struct transaction *transaction, struct entry *entry);

/* Hides the entries after `seq` from all lookups and searches; INT64_MAX hides none. */
void ledger_set_snapshot_seq(struct transaction *transaction, int64_t seq);

struct seq_range {
    int64_t first, last;
};

/* The seqs that may have been the head at `time`, or the current head if `time` is unknown. They
 * differ only if the clock has been set back since an entry was written. */
struct seq_range ledger_find_head_at(struct transaction *transaction, struct optional_integer time);

/* Hides the entries that were certainly created after `time`, if it is known. Returns the last
 * visible seq. */
int64_t ledger_set_snapshot_time(struct transaction *transaction, struct optional_integer time);

[[nodiscard]] bool ledger_find_by_seq(struct transaction *transaction, int64_t seq,
                                      msgpack_zone *zone, struct entry *entry);

[[nodiscard]] bool ledger_find_by_id(struct transaction *transaction, struct slice id,
                                     msgpack_zone *zone, struct entry *entry);

/* Finds the entry with the smallest id that is greater than `id`, comparing bytes. */
[[nodiscard]] bool ledger_find_next_by_id(struct transaction *transaction, struct slice id,
                                          msgpack_zone *zone, struct entry *entry);

/* Finds the artifact that directly supersedes `artifact`. */
[[nodiscard]] bool ledger_find_successor(struct transaction *transaction,
                                         const struct entry *artifact, msgpack_zone *zone,
                                         struct entry *entry);

/* Finds the latest artifact that supersedes `artifact`, directly or transitively. */
[[nodiscard]] bool ledger_find_replacement(struct transaction *transaction,
                                           const struct entry *artifact, msgpack_zone *zone,
                                           struct entry *entry);

/* Finds the latest entry with `kind` and `name`. */
[[nodiscard]] bool ledger_find_by_name(struct transaction *transaction, enum entry_kind kind,
                                       struct slice name, msgpack_zone *zone, struct entry *entry);

/* ledger_find_by_name for the smallest name greater than `after_name`, or for the first name if
 * `after_name` is absent. */
[[nodiscard]] bool ledger_find_next_name(struct transaction *transaction, enum entry_kind kind,
                                         struct slice after_name, msgpack_zone *zone,
                                         struct entry *entry);

/* ledger_find_next_name for the arrays whose values or ids have `digest`. */
[[nodiscard]] bool ledger_find_next_array(struct transaction *transaction,
                                          const struct digest *digest, struct slice after_name,
                                          msgpack_zone *zone, struct entry *entry);

/* Whether an entry with `kind` and `name` follows the entry `seq`. */
bool ledger_has_name_since(struct transaction *transaction, enum entry_kind kind, struct slice name,
                           int64_t seq);

/* Whether any named entry of `kind` has this `created_by`. */
bool ledger_has_creator(struct transaction *transaction, enum entry_kind kind,
                        struct slice created_by);

/* Finds the first decision, amendment or retraction of `subject_seq` after `after_seq`. */
[[nodiscard]] bool ledger_find_next_decision(struct transaction *transaction, int64_t subject_seq,
                                             int64_t after_seq, msgpack_zone *zone,
                                             struct entry *entry);

/* Finds the first entry after `after_seq` that has a status. */
[[nodiscard]] bool ledger_find_next_status(struct transaction *transaction, int64_t after_seq,
                                           msgpack_zone *zone, struct entry *entry);

/* Applies later entries to the original entry of `artifact`: it gets the status of its latest
 * decision and the facts of its latest amendment, whose seq is stored in `amendment_seq`. */
void ledger_resolve_artifact(struct transaction *transaction, msgpack_zone *zone,
                             struct entry *artifact);

#endif
