/* import.h: validates and assesses an imported score, when it is imported or amended. */
#ifndef DAEMON_SERVICE_IMPORT_H
#define DAEMON_SERVICE_IMPORT_H

#include "daemon/service/pair.h"

struct import {
    struct entry entry;
    struct pair pair; /* The arrays to retain, if any. */
    bool is_trusted;
    const struct import *duplicate_of; /* An identical, earlier import in the same call. */
};

/* Replaces `*metric` with the canonical name of its contract, or with a trimmed "other:NAME". */
[[nodiscard]] bool import_parse_metric(struct call *call, struct slice *metric);

/* Replaces `entry->metric` with its canonical name, or with the default metric if it is absent.
 * Fails with bad_request if the metric is unknown or `batch_size` is 0. */
[[nodiscard]] bool import_validate_facts(struct call *call, struct entry *entry);

/* Stores in `import->entry` the metadata of the pair, and its score or refusal under the contract.
 * The rules use these facts, so classification never reads the values. */
[[nodiscard]] bool import_assess_pair(struct call *call, struct import *import);

#endif
