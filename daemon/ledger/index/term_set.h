/* term_set.h: the terms of one condition, sorted so that matching thousands of them costs little
 * more than matching a few. Private to ledger/. */
#ifndef DAEMON_LEDGER_INDEX_TERM_SET_H
#define DAEMON_LEDGER_INDEX_TERM_SET_H

#include "daemon/ledger/index/segment.h"

struct term_set {
    enum term_kind kind;
    uint64_t page_mask; /* Bit p is set if the postings of some term are on page p. */
    struct keyed_term *terms;
    size_t count;
};

/* Allocates from `zone`, and borrows the values of `condition`. Fails if out of memory. */
[[nodiscard]] bool term_set_init(struct term_set *set, const struct search_condition *condition,
                                 msgpack_zone *zone);

/* Sets the bits in `members` of the entries that may have one of the terms, according to `bytes`,
 * the contents of posting page `page`. */
void term_set_select_entries(const struct term_set *set, int page, struct slice bytes,
                             uint32_t members[SEGMENT_GROUP_COUNT]);

/* Whether `entry` has one of the terms. */
bool term_set_matches_entry(const struct term_set *set, const struct entry *entry);

#endif
