#include "client/cli/arguments.h"

#include <getopt.h>
#include <stdlib.h>

#include "client/cli/command_table.h"
#include "client/cli/support/allocation.h"
#include "client/cli/support/output.h"

static constexpr size_t LONG_OPTIONS_MAX = 64;

/* Return values of getopt_long, given an option string that starts with "-". */
static constexpr int GETOPT_LONG_OPTION = 0;
static constexpr int GETOPT_OPERAND = 1;

/* Adds each of `options` to `long_options`, once per name. */
static void register_options(struct option *long_options, const struct command_option *options)
{
    for (; options && options->name; options++) {
        struct option *row = long_options;
        while (row->name && strcmp(row->name, options->name) != 0)
            row++;
        if (row == long_options + LONG_OPTIONS_MAX)
            abort();
        *row = (struct option){
            .name = options->name,
            .has_arg = options->value_name ? required_argument : no_argument,
        };
    }
}

static void append_option(struct invocation *invocation, const char *name, const char *value)
{
    invocation->options = check_allocation(reallocarray(
        invocation->options, invocation->option_count + 1, sizeof *invocation->options));
    invocation->options[invocation->option_count++] =
        (struct parsed_option){name, value ? value : ""};
}

/* "-:COLUMN", a column of standard input, is an operand that getopt_long would parse as options. */
static int read_argument(int argc, char **argv, const struct option *long_options,
                         int *option_index)
{
    const char *argument = optind < argc ? argv[optind] : "";

    if (strncmp(argument, "-:", 2) == 0) {
        optarg = argv[optind++];
        return GETOPT_OPERAND;
    }
    int code = getopt_long(argc, argv, "-:ho:", long_options, option_index);
    const char *name = code == GETOPT_LONG_OPTION ? long_options[*option_index].name : nullptr;

    /* getopt_long accepts an abbreviation, so `--by id` would enable --by-position. */
    if (name && strcspn(argument, "=") != strlen("--") + strlen(name))
        die(EXIT_USAGE, "unknown option %s; see pairscore COMMAND --help", argument);
    return code;
}

/* Appends the option `name` with the value `optarg`. In `--reason $EMPTY --dry-run`, getopt_long
 * consumes the flag as the value and the command would write, so such a value is rejected. */
static void accept_option(struct invocation *invocation, const char *name,
                          const char *last_argument)
{
    if (optarg == last_argument && strncmp(optarg, "--", 2) == 0)
        die(EXIT_USAGE, "--%s requires a value; to use \"%s\" as the value, write --%s=%s", name,
            optarg, name, optarg);
    append_option(invocation, name, optarg);
}

/* Separates options from operands. The command name may come last, so the options of every command
 * are accepted here. */
static void split_arguments(struct invocation *invocation, int argc, char **argv)
{
    struct option long_options[LONG_OPTIONS_MAX + 1] = {};
    int code, option_index = 0;

    register_options(long_options, common_options);
    register_options(long_options, table_options);
    for (const struct command *const *command = command_table; *command; command++)
        register_options(long_options, (*command)->options);
    invocation->operands = check_allocation(calloc((size_t)argc + 1, sizeof *invocation->operands));
    while ((code = read_argument(argc, argv, long_options, &option_index)) != -1) {
        const char *last_argument = argv[optind - 1];

        if (code == GETOPT_OPERAND)
            invocation->operands[invocation->operand_count++] = optarg;
        else if (code == GETOPT_LONG_OPTION)
            accept_option(invocation, long_options[option_index].name, last_argument);
        else if (code == 'h' || code == 'o')
            accept_option(invocation, code == 'h' ? "help" : "output", last_argument);
        else if (code == '?' && optopt)
            die(EXIT_USAGE, "unknown option -%c; put -- before an operand that starts with -",
                optopt);
        else if (code == '?')
            die(EXIT_USAGE, "unknown option %s; see pairscore COMMAND --help", last_argument);
        else if (strcmp(last_argument, "--version") == 0 && invocation->operand_count == 0)
            append_option(invocation, "version", nullptr); /* With a value, it filters `list`. */
        else
            die(EXIT_USAGE, "%s requires a value", last_argument);
    }
    while (optind < argc)
        invocation->operands[invocation->operand_count++] = argv[optind++];
}

static void shift_operands(struct invocation *invocation, size_t count)
{
    invocation->operand_count -= count;
    memmove(invocation->operands, invocation->operands + count,
            (invocation->operand_count + 1) * sizeof *invocation->operands);
}

static bool is_operand_equal(const struct invocation *invocation, size_t index, const char *text)
{
    return slice_equals_string(slice_from_string(invocation->operands[index]), text);
}

/* Removes the command name from the operands. Returns nullptr if the first operand is a group and
 * the second is not one of its subcommands. */
static const struct command *extract_command(struct invocation *invocation)
{
    bool is_group = false;

    for (const struct command *const *command = command_table; *command; command++) {
        const char *subcommand = command_match_group(*command, invocation->operands[0]);
        if (subcommand && (!*subcommand || is_operand_equal(invocation, 1, subcommand))) {
            shift_operands(invocation, *subcommand ? 2 : 1);
            return *command;
        }
        is_group |= subcommand != nullptr;
    }
    if (!is_group)
        die(EXIT_USAGE, "unknown command \"%s\"; see pairscore --help", invocation->operands[0]);
    return nullptr;
}

static void check_options(const struct invocation *invocation)
{
    const struct command *command = invocation->command;

    for (size_t i = 0; i < invocation->option_count; i++) {
        const char *name = invocation->options[i].name;
        const struct command_option *option = command_find_option(command, name);
        if (!option)
            die(EXIT_USAGE, "%s does not accept --%s; see pairscore %s --help", command->name, name,
                command->name);
        if (!option->is_repeatable && get_option_at(invocation, name, 1))
            die(EXIT_USAGE, "--%s is specified more than once", name);
    }
}

static void check_operands(const struct invocation *invocation)
{
    const struct command *command = invocation->command;

    if (invocation->operand_count > 0 && command->operands_max == 0)
        die(EXIT_USAGE, "%s accepts only options, got the operand \"%s\"; see pairscore %s --help",
            command->name, invocation->operands[0], command->name);
    if (invocation->operand_count > command->operands_max)
        die(EXIT_USAGE, "extra operand \"%s\"; usage: pairscore %s %s",
            invocation->operands[command->operands_max], command->name, command->synopsis);
    if (invocation->operand_count < command->operands_min)
        die(EXIT_USAGE, "missing operand; usage: pairscore %s %s", command->name,
            command->synopsis);
}

void parse_arguments(struct invocation *invocation, int argc, char **argv)
{
    split_arguments(invocation, argc, argv);
    if (is_operand_equal(invocation, 0, "help")) {
        shift_operands(invocation, 1);
        append_option(invocation, "help", nullptr);
    }
    if (invocation->operands[0])
        invocation->command = extract_command(invocation);
    if (invocation->command && !has_option(invocation, "help")) {
        check_options(invocation);
        check_operands(invocation);
    }
    invocation->is_json = has_option(invocation, "json");
}
