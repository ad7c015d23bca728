#include "client/cli/support/suggest.h"

#include <stdlib.h>

#include "client/cli/support/escape.h"
#include "client/cli/support/output.h"

static constexpr char SHELL_SAFE_CHARACTERS[] =
    "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+=%@:,./";

static bool has_control_characters(const char *text)
{
    char *escaped = escape_text(text);
    bool is_changed = strcmp(escaped, text) != 0;

    free(escaped);
    return is_changed;
}

/* Control characters require the shell's $'...' quoting. */
static void write_quoted_argument(FILE *stream, char separator, const char *argument)
{
    fputc(separator, stream);
    if (*argument && !argument[strspn(argument, SHELL_SAFE_CHARACTERS)]) {
        fputs(argument, stream);
        return;
    }
    bool needs_hex_escapes = has_control_characters(argument);

    fputs(needs_hex_escapes ? "$'" : "'", stream);
    for (const unsigned char *byte = (const unsigned char *)argument; *byte; byte++) {
        if (needs_hex_escapes && *byte != ' ' && !strchr(SHELL_SAFE_CHARACTERS, *byte))
            fprintf(stream, "\\x%02x", *byte);
        else if (*byte == '\'')
            fputs("'\\''", stream);
        else
            fputc(*byte, stream);
    }
    fputc('\'', stream);
}

static void write_option(FILE *stream, const struct parsed_option *option)
{
    fprintf(stream, " --%s", option->name);
    if (*option->value)
        write_quoted_argument(stream, *option->value == '-' ? '=' : ' ', option->value);
}

static bool is_connection_option(const struct parsed_option *option)
{
    static const char *const names[] = {"ledger", "server", "ca", "token-file"};

    return slice_find_index(slice_from_string(option->name), names, COUNT_OF(names)) >= 0;
}

static void begin_suggestion(const struct invocation *invocation, FILE *stream, const char *caption,
                             const char *command)
{
    print_paragraph(stream, 0, "%s", "");
    print_paragraph(stream, 0, "%s:", caption);
    fputs("  pairscore", stream);
    for (size_t i = 0; i < invocation->option_count; i++)
        if (is_connection_option(&invocation->options[i]))
            write_option(stream, &invocation->options[i]);
    fprintf(stream, " %s", command);
}

/* Returns whether an operand would parse as an option unless "--" precedes it. */
static bool needs_option_terminator(const char *const *operands)
{
    for (; *operands; operands++)
        if ((*operands)[0] == '-' && (*operands)[1])
            return true;
    return false;
}

static void write_operands(FILE *stream, const char *const *operands)
{
    if (needs_option_terminator(operands))
        fputs(" --", stream);
    for (; *operands; operands++)
        write_quoted_argument(stream, ' ', *operands);
}

void suggest_command(const struct invocation *invocation, const char *caption, const char *command,
                     const char *const *operands)
{
    begin_suggestion(invocation, stdout, caption, command);
    if (operands)
        write_operands(stdout, operands);
    putchar('\n');
}

void suggest_rerun(const struct invocation *invocation, FILE *stream, const char *caption,
                   const char *name, const char *value)
{
    bool has_operands_last = needs_option_terminator(invocation->operands);

    begin_suggestion(invocation, stream, caption, invocation->command->name);
    if (!has_operands_last)
        write_operands(stream, invocation->operands);
    for (size_t i = 0; i < invocation->option_count; i++) {
        const struct parsed_option *option = &invocation->options[i];
        if (!is_connection_option(option) && strcmp(option->name, name) != 0)
            write_option(stream, option);
    }
    if (value)
        write_option(stream, &(struct parsed_option){name, value});
    if (has_operands_last)
        write_operands(stream, invocation->operands);
    fputc('\n', stream);
}
