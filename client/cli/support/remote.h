/* remote.h: the connection to the daemon, and synchronous calls on it. On any failure, these
 * functions print the error and exit. */
#ifndef CLIENT_CLI_SUPPORT_REMOTE_H
#define CLIENT_CLI_SUPPORT_REMOTE_H

#include "client/cli/support/invocation.h"
#include "client/lib/pairscore.h"

/* Connects on first use, so that an error in the arguments or input files starts no daemon. */
struct pairscore *get_client(struct invocation *invocation);

/* The connection options that the command line selects. */
struct pairscore_options get_connection_options(const struct invocation *invocation);

/* Starts a request for the command's primary method. */
[[nodiscard]] struct pairscore_request *begin_request(const struct invocation *invocation);

/* Takes ownership of `request`. The caller frees the result. */
[[nodiscard]] struct pairscore_value *call_method(struct invocation *invocation,
                                                  struct pairscore_request *request);

/* Like call_method, but requests the page that follows `previous_page`, and frees `previous_page`.
 * nullptr requests the first page. */
[[nodiscard]] struct pairscore_value *fetch_next_page(struct invocation *invocation,
                                                      struct pairscore_request *request,
                                                      struct pairscore_value *previous_page);

/* Exits with the status of `error`. `location` is a position in the input, or nullptr. */
[[noreturn]] void die_with_error(const struct invocation *invocation,
                                 const struct pairscore_error *error, const char *location);

/* Prints `result` as JSON under --json, and otherwise with `print_text`. Frees `result`. */
void print_result(struct invocation *invocation, struct pairscore_value *result,
                  void (*print_text)(struct invocation *invocation,
                                     const struct pairscore_value *result));

#endif
