/* command_table.h: the table of all commands. Argument parsing, --help, the man page and Bash
 * completion derive from it, so a new command is one file in commands/ and one row here. */
#ifndef CLIENT_CLI_COMMAND_TABLE_H
#define CLIENT_CLI_COMMAND_TABLE_H

#include "client/cli/support/command.h"

/* In the order of --help. Terminated by nullptr. */
extern const struct command *const command_table[];

#endif
