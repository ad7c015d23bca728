/* suggest.h: prints a caption and a follow-up command. The command is quoted for the shell, and
 * repeats the connection options of the current invocation. */
#ifndef CLIENT_CLI_SUPPORT_SUGGEST_H
#define CLIENT_CLI_SUPPORT_SUGGEST_H

#include <stdio.h>

#include "client/cli/support/invocation.h"

/* Prints to standard output. `command` is not quoted. `operands` is a STRING_LIST or nullptr. */
void suggest_command(const struct invocation *invocation, const char *caption, const char *command,
                     const char *const *operands);

/* Suggests the current command with the option `name` set to `value`, or removed if `value` is
 * nullptr. */
void suggest_rerun(const struct invocation *invocation, FILE *stream, const char *caption,
                   const char *name, const char *value);

#endif
