/* runtime.h: describes the build, platform and kernel that compute the scores. The ledger stores
 * each distinct description once, and a score's evidence refers to it by id. */
#ifndef DAEMON_SERVICE_RUNTIME_H
#define DAEMON_SERVICE_RUNTIME_H

#include "daemon/ledger/ledger.h"
#include "daemon/metric/metric.h"

constexpr size_t RUNTIME_ID_LENGTH = 16;

struct runtime {
    char id[RUNTIME_ID_LENGTH + 1]; /* A prefix of the hexadecimal SHA-256 of `json`. */
    char json[2048];
};

/* Calls metric_init, which runs the release controls, and builds the description. */
[[nodiscard]] bool runtime_init(struct runtime *runtime, const char *kernel, struct error *error);

/* Appends an ENTRY_RUNTIME, unless the ledger has one with this id. */
void runtime_store(const struct runtime *runtime, struct transaction *transaction);

#endif
