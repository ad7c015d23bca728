#include "client/cli/help.h"

#include "client/cli/command_table.h"

static void print_summary(FILE *stream, const struct command *command)
{
    fprintf(stream, "  %-12s  %s\n", command->name, command->summary);
}

static void print_option(FILE *stream, const struct command_option *option)
{
    char usage[64];

    snprintf(usage, sizeof usage, "--%s %s", option->name,
             option->value_name ? option->value_name : "");
    fprintf(stream, "  %-22s  %s\n", usage, option->help);
}

static void print_options(FILE *stream, const char *title, const struct command_option *options)
{
    if (!options)
        return;
    fprintf(stream, "\n%s:\n", title);
    for (; options->name; options++)
        print_option(stream, options);
}

void help_print_overview(FILE *stream)
{
    fputs("Usage: pairscore [OPTIONS] COMMAND ...\n\n"
          "Scores predictions exactly, without broadcasting, and records the evidence. Start with\n"
          "`pairscore score y.npy p.npy`. `pairscore COMMAND --help` describes a command.\n",
          stream);
    for (const struct command *const *command = command_table; *command; command++) {
        if ((*command)->section_title)
            fprintf(stream, "\n%s:\n", (*command)->section_title);
        print_summary(stream, *command);
    }
    print_options(stream, "Options", common_options);
    print_option(stream, &(struct command_option){.name = "version", .help = "print the version"});
    fputs("\nExit status: 0 success; 1 refused by a contract, or the gate or verify failed;\n"
          "2 usage error or unreadable input; 3 daemon or storage failure.\n",
          stream);
}

void help_print_group(FILE *stream, const char *group)
{
    fprintf(stream, "Usage: pairscore %s COMMAND ...\n\n", group);
    for (const struct command *const *command = command_table; *command; command++)
        if (command_match_group(*command, group))
            print_summary(stream, *command);
}

void help_print_command(const struct command *command)
{
    printf("Usage: pairscore %s%s%s [OPTIONS]\n\n%s.\n", command->name,
           *command->synopsis ? " " : "", command->synopsis, command->summary);
    if (command->description)
        printf("\n%s", command->description);
    print_options(stdout, "Options", command->options);
    if (command->tables != TABLES_NONE)
        print_options(
            stdout,
            command->tables == TABLES_IN_MANIFEST
                ? "Options for a manifest table (FILE=VALUE for a table that it references)"
                : "Options for every table (FILE=VALUE for one table)",
            table_options);
    print_options(stdout, "Common options", common_options);
}
