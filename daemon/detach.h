/* detach.h: detaches an on-demand daemon from the client that started it. */
#ifndef DAEMON_DETACH_H
#define DAEMON_DETACH_H

#include "schema/error.h"

/* Closes all but the standard descriptors, so that the daemon holds no client's pipe open. */
void close_inherited_descriptors(void);

/* Forks, and returns only in the child. The parent exits with 0 after detach_finish, or else with
 * the child's exit status. Call it before any thread is started. */
[[nodiscard]] bool detach_begin(struct error *error);

/* Redirects the standard descriptors to /dev/null, changes to /, and lets the parent exit. */
void detach_finish(void);

#endif
