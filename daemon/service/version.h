/* version.h: finds the registration of a metric version.
 *
 * A registration matches a version of the same name. A full git commit hash, of 40 or 64
 * hexadecimal digits, also matches its abbreviations of at least seven digits, in either direction.
 * Two names of which neither is a full hash, such as dates, match only if they are equal. */
#ifndef DAEMON_SERVICE_VERSION_H
#define DAEMON_SERVICE_VERSION_H

#include "daemon/ledger/entries.h"

struct version_match {
    /* False if no registration matches, if the matches disagree, or if the name abbreviates several
     * commits and is not registered itself. */
    bool is_registered;
    struct entry registration; /* If `is_registered`. */
    int64_t last_seq;          /* Of the most recent matching registration, or 0. */
};

/* `name` may be absent. The registration's strings are allocated in `zone`. */
struct version_match version_find(struct transaction *transaction, struct slice name,
                                  msgpack_zone *zone);

/* Whether `name` is a full or abbreviated commit hash, and so may match other names. */
bool version_is_commit(struct slice name);

#endif
