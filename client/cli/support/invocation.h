/* invocation.h: the parsed command line, and accessors for its options. An accessor exits with
 * EXIT_USAGE if the option's value is invalid. */
#ifndef CLIENT_CLI_SUPPORT_INVOCATION_H
#define CLIENT_CLI_SUPPORT_INVOCATION_H

#include "client/cli/support/command.h"

struct parsed_option {
    const char *name;
    const char *value; /* Empty for a flag. */
};

struct invocation {
    const struct command *command; /* nullptr if the operands are empty or name only a group. */
    const char **operands;         /* Excludes the command name. Terminated by nullptr. */
    size_t operand_count;
    struct parsed_option *options; /* In command-line order. */
    size_t option_count;
    bool is_json;
    struct pairscore *client; /* nullptr until get_client connects. */
};

bool has_option(const struct invocation *invocation, const char *name);

/* Returns the option's first value, or nullptr if it is absent. */
const char *get_option(const struct invocation *invocation, const char *name);

/* Returns occurrence `index` of a repeatable option, or nullptr if there are fewer. */
const char *get_option_at(const struct invocation *invocation, const char *name, size_t index);

/* Like get_option, but an absent option is a usage error. */
const char *get_required_option(const struct invocation *invocation, const char *name);

/* Returns an integer of at least `minimum`, or `default_value` if the option is absent. */
int64_t get_integer_option(const struct invocation *invocation, const char *name, int64_t minimum,
                           int64_t default_value);

/* Returns the union of the adapters in every occurrence of the option. */
unsigned get_adapters_option(const struct invocation *invocation, const char *name);

#endif
