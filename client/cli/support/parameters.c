#include "client/cli/support/parameters.h"

#include "client/lib/request.h"

void put_operands(struct pairscore_request *request, const char *key,
                  const struct invocation *invocation)
{
    if (invocation->operand_count == 0)
        return;
    pairscore_begin_list(request, key);
    for (size_t i = 0; i < invocation->operand_count; i++)
        pairscore_put_text(request, nullptr, invocation->operands[i]);
    pairscore_end(request);
}

void put_option_values(struct pairscore_request *request, const char *name,
                       const struct invocation *invocation)
{
    const char *value;

    if (!has_option(invocation, name))
        return;
    pairscore_begin_list(request, name);
    for (size_t i = 0; (value = get_option_at(invocation, name, i)); i++)
        pairscore_put_text(request, nullptr, value);
    pairscore_end(request);
}

void put_comma_separated_values(struct pairscore_request *request, const char *name,
                                const struct invocation *invocation)
{
    const char *remaining;

    if (!has_option(invocation, name))
        return;
    pairscore_begin_list(request, name);
    for (size_t i = 0; (remaining = get_option_at(invocation, name, i)); i++) {
        do {
            struct slice item = {remaining, strcspn(remaining, ",")};
            pack_slice(request_begin_value(request, nullptr), slice_trim(item));
            remaining += item.size;
        } while (*remaining++);
    }
    pairscore_end(request);
}
