#include "client/cli/support/command.h"

#include <string.h>

const struct command_option common_options[] = {
    {"ledger", "FILE", "local ledger (default: $PAIRSCORE_LEDGER, then ./pairscore.db)", false},
    {"server", "URL", "running daemon: unix:PATH or tls://HOST:PORT ($PAIRSCORE_SERVER)", false},
    {"ca", "FILE", "CA certificate that verifies the server ($PAIRSCORE_CA)", false},
    {"token-file", "FILE", "token file ($PAIRSCORE_TOKEN_FILE, or $PAIRSCORE_TOKEN)", false},
    {"timeout", "SECONDS", "maximum wait for data from the daemon (default: 600)", false},
    {"json", nullptr, "print the daemon's result as JSON; for lists, one object per line", true},
    {"help", nullptr, "print help", true},
    {},
};

const struct command_option table_options[] = {
    {"header-row", "LINE", "line of the column names; FIRST-LAST for several lines, or none", true},
    {"no-header", nullptr, "the first row is data; same as --header-row none", false},
    {"repeated-header", "MODE", "a row that equals the header: skip or data", true},
    {"delimiter", "CHARACTER", "separator of cells, such as ';', tab or space", true},
    {"decimal", "CHARACTER", "decimal mark: '.' or ','", true},
    {"skip-footer", "COUNT", "lines to skip at the end; 0 if the last row is data", true},
    {},
};

const char *command_match_group(const struct command *command, const char *group)
{
    size_t length = strcspn(command->name, " ");

    if (strlen(group) != length || strncmp(command->name, group, length) != 0)
        return nullptr;
    return command->name + length + (command->name[length] == ' ');
}

const struct command_option *find_option(const struct command_option *options, const char *name)
{
    for (; options && options->name; options++)
        if (strcmp(options->name, name) == 0)
            return options;
    return nullptr;
}

const struct command_option *command_find_option(const struct command *command, const char *name)
{
    const struct command_option *option = find_option(command->options, name);

    if (!option && command->tables != TABLES_NONE)
        option = find_option(table_options, name);
    return option ? option : find_option(common_options, name);
}
