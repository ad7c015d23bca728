/* caller.h: the identity and state that persist across the calls of one connection. */
#ifndef DAEMON_SERVICE_CALLER_H
#define DAEMON_SERVICE_CALLER_H

#include "daemon/ledger/ledger.h"
#include "schema/method.h"

struct caller {
    struct slice name; /* Recorded as `created_by`. */
    enum role role;
    const struct token *token;   /* nullptr on the local socket. */
    struct backup_file snapshot; /* The backup being downloaded; `bytes` is 0 if there is none. */
};

/* Whether the caller is authenticated and its token is neither revoked nor expired. Event loop
 * thread only. */
bool caller_has_access(const struct caller *caller);

/* Closes the caller's backup file, if any. The caller remains usable. */
void caller_close(struct caller *caller);

#endif
