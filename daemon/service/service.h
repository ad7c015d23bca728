/* service.h: the daemon's state that all calls share. */
#ifndef DAEMON_SERVICE_SERVICE_H
#define DAEMON_SERVICE_SERVICE_H

#include "daemon/ledger/ledger.h"
#include "daemon/ledger/temporary_copy.h"
#include "daemon/service/array_cache.h"
#include "daemon/service/runtime.h"
#include "daemon/service/statistics.h"
#include "daemon/service/tokens.h"

struct service_options {
    const char *ledger_path;
    ledger_upgrade *upgrade; /* A parameter, because the upgrade depends on this module. */
    const char *kernel;      /* nullptr selects the fastest. */
    bool retain;             /* False under --no-retain. */
    size_t cache_bytes_max;
    bool is_read_only;                 /* The ledger is not modified before a client writes. */
    const struct temporary_copy *copy; /* If `ledger_path` is a copy; otherwise nullptr. */
};

struct service {
    struct ledger *ledger;
    bool retain;
    struct runtime runtime;
    struct array_cache arrays;
    struct statistics statistics;
    struct token *tokens; /* Event loop thread only. */
    struct ledger_job runtime_job;

    const struct temporary_copy *copy; /* nullptr unless `ledger` is one. */
    bool is_copy_outdated; /* A request has found that it is, so the daemon must stop. */
};

/* Runs the release controls, opens the ledger, stores the runtime description, discards incomplete
 * uploads and loads the tokens. On failure, there is nothing to stop. */
[[nodiscard]] bool service_start(struct service *service, const struct service_options *options,
                                 struct error *error);

/* No call may be in progress. */
void service_stop(struct service *service);

#endif
