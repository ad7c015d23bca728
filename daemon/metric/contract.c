#include "daemon/metric/contract.h"

#include <math.h>
#include <stdlib.h>
#include <strings.h>

#define DEFINITION(name) extern const struct definition name##_definition;
#include "daemon/metric/definitions/definitions.def"
#undef DEFINITION

static const struct definition *const registry[] = {
#define DEFINITION(name) &name##_definition,
#include "daemon/metric/definitions/definitions.def"
#undef DEFINITION
};

enum parse_status {
    PARSE_OK,
    PARSE_UNKNOWN_BASE,
    PARSE_NO_WEIGHTED_FORM,
    PARSE_UNEXPECTED_PARAMETER,
    PARSE_INVALID_PARAMETER,
};

const struct definition *definition_get(size_t index)
{
    return index < COUNT_OF(registry) ? registry[index] : nullptr;
}

const struct contract *contract_get_default(void)
{
    static const struct contract mse = {.definition = &mse_definition};

    return &mse;
}

static bool equals_ignoring_case(struct slice text, const char *string)
{
    return string && text.size == strlen(string) && strncasecmp(text.bytes, string, text.size) == 0;
}

static bool remove_prefix(struct slice *text, const char *prefix)
{
    size_t size = strlen(prefix);

    if (text->size < size || !equals_ignoring_case((struct slice){text->bytes, size}, prefix))
        return false;
    *text = (struct slice){text->bytes + size, text->size - size};
    return true;
}

static bool remove_suffix(struct slice *text, const char *suffix)
{
    size_t size = strlen(suffix);

    if (text->size < size ||
        !equals_ignoring_case((struct slice){text->bytes + text->size - size, size}, suffix))
        return false;
    text->size -= size;
    return true;
}

/* Accepts only decimal notation. */
static bool parse_parameter(struct slice text, double *value)
{
    char digits[256] = "", *end;

    if (text.size == 0 || text.size >= sizeof digits)
        return false;
    memcpy(digits, text.bytes, text.size);
    *value = strtod(digits, &end) + 0.0; /* The addition converts -0 to 0. */
    return strspn(digits, "0123456789.eE+-") == text.size && !*end && isfinite(*value);
}

/* Parses BASE[@PARAMETER]. */
static enum parse_status parse_base(struct slice text, struct contract *contract)
{
    const char *separator = text.size ? memchr(text.bytes, '@', text.size) : nullptr;
    struct slice base = {text.bytes, separator ? (size_t)(separator - text.bytes) : text.size};
    bool is_alias = false;

    for (size_t i = 0; !contract->definition && i < COUNT_OF(registry); i++) {
        is_alias = equals_ignoring_case(base, registry[i]->alias);
        if (is_alias || equals_ignoring_case(base, registry[i]->name))
            contract->definition = registry[i];
    }
    if (!contract->definition)
        return PARSE_UNKNOWN_BASE;
    if (contract->is_weighted && contract->definition->is_unweighted_only)
        return PARSE_NO_WEIGHTED_FORM;

    const struct parameter *parameter = &contract->definition->parameter;
    if (!parameter->name)
        return separator ? PARSE_UNEXPECTED_PARAMETER : PARSE_OK;
    contract->parameter = parameter->alias_default;
    bool has_value = separator
                         ? parse_parameter((struct slice){separator + 1, text.size - base.size - 1},
                                           &contract->parameter)
                         : is_alias;
    return has_value && parameter->is_valid(contract->parameter) ? PARSE_OK
                                                                 : PARSE_INVALID_PARAMETER;
}

static enum parse_status parse_name(struct slice name, struct contract *contract)
{
    bool is_revision = remove_prefix(&name, "paired-");

    *contract = (struct contract){.is_weighted = remove_prefix(&name, "weighted-")};
    contract->is_multi_output = is_revision ? remove_suffix(&name, "-multi-output-v1")
                                            : remove_prefix(&name, "multi-output-");
    if (is_revision && !contract->is_multi_output && !remove_suffix(&name, "-single-output-v1"))
        return PARSE_UNKNOWN_BASE;
    return parse_base(name, contract);
}

bool contract_find(struct slice name, struct contract *contract)
{
    return parse_name(name, contract) == PARSE_OK;
}

static bool fail_unknown_metric(struct slice name, struct error *error)
{
    error_set(error, ERROR_BAD_REQUEST, "unknown metric \"%.*s\"; use one of", SLICE_ARGS(name));
    for (size_t i = 0; i < COUNT_OF(registry); i++) {
        error_append(error, "%s %s", i ? "," : "", registry[i]->name);
        if (registry[i]->parameter.name)
            error_append(error, "@<%s>", registry[i]->parameter.name);
    }
    error_append(error, ", optionally after weighted-, multi-output- or both in that order");
    return false;
}

bool contract_parse(struct slice name, struct contract *contract, struct error *error)
{
    enum parse_status status = parse_name(slice_trim(name), contract);
    const struct definition *base = contract->definition;

    switch (status) {
    case PARSE_OK:
        return true;
    case PARSE_UNKNOWN_BASE:
        return fail_unknown_metric(name, error);
    case PARSE_NO_WEIGHTED_FORM:
        return fail(error, ERROR_BAD_REQUEST,
                    "unknown metric \"%.*s\": %s has no weighted form; remove \"weighted-\"",
                    SLICE_ARGS(name), base->name);
    case PARSE_UNEXPECTED_PARAMETER:
        return fail(error, ERROR_BAD_REQUEST,
                    "unknown metric \"%.*s\": %s has no parameter; remove the \"@\" suffix",
                    SLICE_ARGS(name), base->name);
    case PARSE_INVALID_PARAMETER:
        return fail(error, ERROR_BAD_REQUEST,
                    "metric \"%.*s\" has a missing or invalid parameter; write %s@<%s>, where the "
                    "decimal number %s must be %s",
                    SLICE_ARGS(name), base->name, base->parameter.name, base->parameter.name,
                    base->parameter.range);
    }
    unreachable();
}

/* Writes BASE[@PARAMETER] at `end`, and returns the new end. */
static char *append_base(char *end, const struct contract *contract)
{
    end = stpcpy(end, contract->definition->name);
    if (!contract->definition->parameter.name || isnan(contract->parameter))
        return end;

    struct short_string formatted = format_double(contract->parameter);
    struct slice digits = slice_from_string(formatted.text);
    remove_suffix(&digits, ".0");
    end = mempcpy(stpcpy(end, "@"), digits.bytes, digits.size);
    *end = '\0';
    return end;
}

struct contract_name contract_format_name(const struct contract *contract)
{
    struct contract_name name;
    char *end = stpcpy(name.text, contract->is_weighted ? "weighted-" : "");

    append_base(stpcpy(end, contract->is_multi_output ? "multi-output-" : ""), contract);
    return name;
}

struct contract_name contract_format_revision(const struct contract *contract)
{
    struct contract_name name;
    char *end = stpcpy(name.text, contract->is_weighted ? "paired-weighted-" : "paired-");

    stpcpy(append_base(end, contract),
           contract->is_multi_output ? "-multi-output-v1" : "-single-output-v1");
    return name;
}

bool contract_equals(const struct contract *a, const struct contract *b)
{
    return a->definition == b->definition && a->parameter == b->parameter &&
           a->is_weighted == b->is_weighted && a->is_multi_output == b->is_multi_output;
}
