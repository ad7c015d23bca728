/* local.h: connects to the daemon that serves a local ledger, and starts it if necessary. */
#ifndef CLIENT_LIB_LOCAL_H
#define CLIENT_LIB_LOCAL_H

#include "client/lib/stream.h"

/* Connects to the socket LEDGER.sock. If that fails, or if `force_launch` is true, runs
 * `pairscored --on-demand` and connects to the path that it prints. Fails with "untrusted" unless
 * the peer is the current user, root or the ledger's owner. Reports the creation of a ledger on
 * standard error. */
[[nodiscard]] bool local_open(struct stream *stream, const struct endpoint *endpoint,
                              bool force_launch, struct pairscore_error *error);

/* Runs `pairscored --ledger LEDGER` with up to LOCAL_OPTIONS_MAX `options`, which end at the first
 * nullptr. Stores the line that it prints in `output`. */
constexpr size_t LOCAL_OPTIONS_MAX = 3;
[[nodiscard]] bool local_run_daemon(const struct endpoint *endpoint,
                                    const char *const options[static LOCAL_OPTIONS_MAX],
                                    char output[static PATH_MAX], struct pairscore_error *error);

#endif
