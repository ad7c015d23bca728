/* contract.h: a contract is a base metric in one form, named
 * `[weighted-][multi-output-]BASE[@PARAMETER]`. It is a value, and owns no memory. */
#ifndef DAEMON_METRIC_CONTRACT_H
#define DAEMON_METRIC_CONTRACT_H

#include "daemon/metric/definition.h"
#include "schema/error.h"

/* The limit on the metrics of one request. */
constexpr size_t CONTRACTS_PER_REQUEST_MAX = 128;

struct contract {
    const struct definition *definition;
    double parameter; /* 0 if the definition has none. NaN, only for naming, omits it. */
    bool is_weighted, is_multi_output;
    bool is_optional; /* Its refusal does not fail metric_score. contract_equals ignores this. */
};

/* Distinct contracts that are scored in one pass over the arrays. `items` is borrowed. */
struct contract_list {
    size_t count;
    const struct contract *items;
};

struct contract_name {
    char text[96];
};

/* The base metrics, in listing order. Returns nullptr past the last. */
const struct definition *definition_get(size_t index);

const struct contract *contract_get_default(void);

/* Accepts a name or an alias in any case, or a revision. Fails with a bad_request that states the
 * remedy. */
[[nodiscard]] bool contract_parse(struct slice name, struct contract *contract,
                                  struct error *error);

/* contract_parse without an error message. */
[[nodiscard]] bool contract_find(struct slice name, struct contract *contract);

/* The canonical name, such as "weighted-pinball@0.9". */
struct contract_name contract_format_name(const struct contract *contract);

/* For example "paired-weighted-pinball@0.9-single-output-v1". */
struct contract_name contract_format_revision(const struct contract *contract);

bool contract_equals(const struct contract *a, const struct contract *b);

static inline bool contract_list_contains(const struct contract_list *list,
                                          const struct contract *contract)
{
    for (size_t i = 0; i < list->count; i++)
        if (contract_equals(&list->items[i], contract))
            return true;
    return false;
}

static inline bool contract_is_mergeable(const struct contract *contract)
{
    return contract->definition->finish != nullptr;
}

/* Whether broadcasting (n, 1) against (n,) gives the metric a value that can be computed. */
static inline bool contract_has_all_pairs_form(const struct contract *contract)
{
    return contract->definition->compute_all_pairs && !contract->is_weighted &&
           !contract->is_multi_output;
}

#endif
