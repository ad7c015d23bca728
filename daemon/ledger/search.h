/* search.h: finds artifacts and refusals by their state in the transaction's snapshot. */
#ifndef DAEMON_LEDGER_SEARCH_H
#define DAEMON_LEDGER_SEARCH_H

#include "daemon/ledger/entries.h"
#include "daemon/ledger/terms.h"

struct search {
    uint64_t reasons;                          /* A set of REASON_BITs. */
    const struct search_condition *conditions; /* A match satisfies all of them. */
    size_t condition_count;
    struct optional_integer since, until; /* Inclusive bounds on entry_get_score_time. */
    int64_t after_seq;                    /* Resume after this seq in scan order, or 0. */
    bool newest_first;
};

/* Receives each match after ledger_resolve_artifact. `scratch` is valid until it returns. It may
 * append entries and start another search. Returns false to stop the search. */
typedef bool search_visitor(void *context, struct entry *artifact, msgpack_zone *scratch);

/* Does not visit entries that are appended during the search. Allocates a sorted copy of the
 * conditions from `zone`. */
void ledger_search(struct transaction *transaction, const struct search *search, msgpack_zone *zone,
                   search_visitor *visit, void *context);

/* Counts the artifacts and refusals by their current reason, ignoring the snapshot seq. */
void ledger_count_by_reason(struct transaction *transaction, int64_t counts[REASON_COUNT]);

/* Likewise counts the artifacts whose latest replacement is valid and has their metric. Resets
 * the scratch zone. */
void ledger_count_replaced(struct transaction *transaction, int64_t counts[REASON_COUNT]);

#endif
