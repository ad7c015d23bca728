/* help.h: prints --help from the command table. The man page generator and Bash completion parse
 * this text: a line that starts with two spaces is a command or an option. */
#ifndef CLIENT_CLI_HELP_H
#define CLIENT_CLI_HELP_H

#include <stdio.h>

#include "client/cli/support/command.h"

void help_print_overview(FILE *stream);
void help_print_group(FILE *stream, const char *group);
void help_print_command(const struct command *command);

#endif
