/* arguments.h: parses the command line. Options may precede or follow the command name. */
#ifndef CLIENT_CLI_ARGUMENTS_H
#define CLIENT_CLI_ARGUMENTS_H

#include "client/cli/support/invocation.h"

/* Fills the zeroed `invocation`, which borrows the strings of `argv`. Unless help is requested,
 * validates the options and operands against the command. Exits on a usage error. */
void parse_arguments(struct invocation *invocation, int argc, char **argv);

#endif
