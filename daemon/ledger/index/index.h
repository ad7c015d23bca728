/* index.h: updates the index as entries are appended, and reads its pages. Private to ledger/. */
#ifndef DAEMON_LEDGER_INDEX_INDEX_H
#define DAEMON_LEDGER_INDEX_INDEX_H

#include "daemon/ledger/transaction.h"

/* Extends or rebuilds `transaction->tail` so that it is current up to the head. */
void index_update_tail(struct transaction *transaction);

/* Indexes the entry that was just appended, and stores the tail if that fills it. */
void index_add_entry(struct transaction *transaction, const struct entry *entry);

/* Returns a page of a stored segment, or of the tail after index_update_tail. The page is aligned,
 * and valid until the next call or the end of the transaction. It is absent if it is missing or has
 * the wrong size, as in a damaged ledger. */
struct slice index_read_page(struct transaction *transaction, int64_t segment_number, int page);

/* Reads the summaries of `count` segments, starting at `first_segment`. A missing summary is
 * replaced by one that matches every search. */
void index_read_summaries(struct transaction *transaction, int64_t first_segment, int64_t count,
                          struct segment_summary *summaries);

#endif
