/* terms.h: the search terms of an artifact, and conditions on them. */
#ifndef DAEMON_LEDGER_TERMS_H
#define DAEMON_LEDGER_TERMS_H

#include "daemon/ledger/entry.h"

/* The stored index depends on these numbers. */
enum term_kind : unsigned {
    TERM_METRIC = 1,
    TERM_VERSION = 2,
    TERM_EVALUATION = 3,
    TERM_LABEL = 4,  /* `"key":"value"`, as labels_take_next returns it. */
    TERM_DIGEST = 5, /* The 32 raw bytes. */
    TERM_KIND = 6,   /* The name of the entry's kind. */
};

/* An artifact satisfies the condition if it has a term of this kind with any of the values. */
struct search_condition {
    enum term_kind kind;
    const struct slice *values;
    size_t count;
};

/* Returns false to stop the iteration. */
typedef bool term_visitor(void *context, enum term_kind kind, struct slice value);

/* Calls `visit` for each term of `entry`. Returns false if `visit` did. */
[[nodiscard]] bool entry_visit_terms(const struct entry *entry, term_visitor *visit, void *context);

#endif
