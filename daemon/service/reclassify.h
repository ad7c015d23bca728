/* reclassify.h: derives an artifact's status from its facts, and records each change. Every method
 * that sets or verifies the status of an import uses this module. All entries must be resolved. */
#ifndef DAEMON_SERVICE_RECLASSIFY_H
#define DAEMON_SERVICE_RECLASSIFY_H

#include "daemon/ledger/audit.h"
#include "daemon/ledger/search.h"
#include "daemon/service/call.h"
#include "daemon/service/facts.h"

/* The artifacts that a call classified. */
struct reason_counts {
    int64_t by_reason[REASON_COUNT];
    int64_t changed_count;
};

struct version_facts {
    bool is_registered, is_affected;
    unsigned accepted_adapters;
    int64_t last_seq; /* See struct version_match. */
};

/* Initialize `call`, which must be in a transaction; to append decisions, also `counts` and
 * `note`. Registering a version invalidates the classifier. */
struct classifier {
    struct call *call;
    struct reason_counts *counts;
    struct slice note; /* Recorded with each decision. */
    int old_revision;  /* For audit_reasons: the rules to apply, or 0 for the current ones. */

    /* Private. Consecutive imports usually have the same version. */
    char cached_version_name[NAME_BYTES_MAX + 1];
    struct version_facts cached_version;
};

/* Returns the reason that `import` should have, and appends nothing. */
enum reason classify_import(struct classifier *classifier, const struct entry *import,
                            msgpack_zone *scratch);

/* Whether `recomputation` was computed from the current metric and retained pair of `source`. */
bool recomputation_is_current(const struct entry *recomputation, const struct entry *source);

/* Appends a decision for `import`, and for each of its recomputations, if its reason has changed.
 */
void reclassify_import(struct classifier *classifier, struct entry *import, msgpack_zone *scratch);

/* reclassify_import for every import that satisfies `condition`. */
void reclassify_matching_imports(struct classifier *classifier,
                                 const struct search_condition *condition);

/* reclassify_import for every import whose version matches one of `names`, which are the versions
 * registered after `after_seq`. */
void reclassify_versions(struct classifier *classifier, const struct slice *names, size_t count,
                         int64_t after_seq);

/* Appends a decision for every import and recomputation whose reason has changed. */
void reclassify_all(struct classifier *classifier);

/* Checks that every stored reason follows from its facts. Returns false if it records damage. */
[[nodiscard]] bool audit_reasons(struct classifier *classifier, struct audit *audit);

/* Appends an ENTRY_DECISION or ENTRY_RETRACTION that sets the reason of `artifact`, and updates
 * `artifact` to match. */
void append_decision(struct classifier *classifier, enum entry_kind kind, struct entry *artifact,
                     enum reason reason);

#endif
