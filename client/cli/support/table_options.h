/* table_options.h: applies the options for text tables, and reports how each table was read. */
#ifndef CLIENT_CLI_SUPPORT_TABLE_OPTIONS_H
#define CLIENT_CLI_SUPPORT_TABLE_OPTIONS_H

#include "client/cli/support/invocation.h"
#include "client/formats/input.h"

/* Applies `table_options` to the files that the command will open. Exits if a value is invalid. */
void configure_table_options(const struct invocation *invocation);

/* Prints the header line and the skipped lines of each text table to standard error. */
void print_table_layouts(const struct input *inputs, size_t input_count);

#endif
