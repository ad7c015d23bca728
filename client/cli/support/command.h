/* command.h: the declaration of a command: its name, operands, options, help text and handler.
 *
 * A process runs one command, so a handler reports any failure with die() and need not unwind. */
#ifndef CLIENT_CLI_SUPPORT_COMMAND_H
#define CLIENT_CLI_SUPPORT_COMMAND_H

#include "client/cli/support/exit_status.h"
#include "schema/method.h"

struct invocation;

struct command_option {
    const char *name;
    const char *value_name; /* nullptr for a flag. A name is a flag in all commands or in none. */
    const char *help;
    bool is_repeatable;
};

/* Whether a command accepts `table_options`, and which files a value without FILE= applies to. */
enum command_tables {
    TABLES_NONE,
    TABLES_IN_INPUTS,
    TABLES_IN_MANIFEST,
};

struct command {
    const char *section_title; /* If set, a section of --help starts at this command. */
    const char *name;          /* "NAME" or "GROUP SUBCOMMAND". */
    const char *synopsis;      /* The operands and required options, for the usage line. */
    size_t operands_min, operands_max;
    const char *summary;
    const char *description;              /* Further lines of --help, or nullptr. */
    const struct command_option *options; /* Terminated by an empty row. May be nullptr. */
    enum command_tables tables;
    /* The command's primary RPC method. Its flags determine how a missing ledger is handled. */
    const struct method *method;
    enum exit_status (*run)(struct invocation *invocation);
};

/* The options that every command accepts. Terminated by an empty row. */
extern const struct command_option common_options[];

/* The options of the commands that read tables. Terminated by an empty row. */
extern const struct command_option table_options[];

/* Returns the row of `options` named `name`, or nullptr. */
const struct command_option *find_option(const struct command_option *options, const char *name);

/* If the command's name is "`group` SUBCOMMAND", returns SUBCOMMAND. If the name equals `group`,
 * returns "". Otherwise returns nullptr. */
const char *command_match_group(const struct command *command, const char *group);

/* Searches all options that the command accepts. Returns nullptr if there is no match. */
const struct command_option *command_find_option(const struct command *command, const char *name);

#endif
