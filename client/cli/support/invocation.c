#include "client/cli/support/invocation.h"

#include <errno.h>
#include <inttypes.h>

#include "client/cli/support/output.h"
#include "schema/adapter.h"

const char *get_option_at(const struct invocation *invocation, const char *name, size_t index)
{
    for (size_t i = 0; i < invocation->option_count; i++)
        if (strcmp(invocation->options[i].name, name) == 0 && index-- == 0)
            return invocation->options[i].value;
    return nullptr;
}

const char *get_option(const struct invocation *invocation, const char *name)
{
    return get_option_at(invocation, name, 0);
}

bool has_option(const struct invocation *invocation, const char *name)
{
    return get_option(invocation, name) != nullptr;
}

const char *get_required_option(const struct invocation *invocation, const char *name)
{
    const struct command *command = invocation->command;
    const char *value = get_option(invocation, name);

    if (!value)
        die(EXIT_USAGE, "%s requires --%s; usage: pairscore %s %s", command->name, name,
            command->name, command->synopsis);
    return value;
}

int64_t get_integer_option(const struct invocation *invocation, const char *name, int64_t minimum,
                           int64_t default_value)
{
    const char *text = get_option(invocation, name);
    char *end;

    if (!text)
        return default_value;
    errno = 0;
    int64_t value = strtoimax(text, &end, 10);
    if (errno || end == text || *end || value < minimum)
        die(EXIT_USAGE, "--%s: expected an integer of at least %" PRId64 ", got \"%s\"", name,
            minimum, text);
    return value;
}

unsigned get_adapters_option(const struct invocation *invocation, const char *name)
{
    unsigned adapters = 0, parsed;
    const char *names;

    for (size_t i = 0; (names = get_option_at(invocation, name, i)); i++) {
        if (!adapters_parse(slice_from_string(names), &parsed))
            die(EXIT_USAGE, "--%s: expected a subset of %s, got \"%s\"", name,
                format_adapters(ADAPTERS_ALL).text, names);
        adapters |= parsed;
    }
    return adapters;
}
