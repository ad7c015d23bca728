/* `contracts`: prints the daemon's descriptions of its metrics and adapters. */
#include <stdlib.h>

#include "client/cli/support/member.h"
#include "client/cli/support/parameters.h"
#include "client/cli/support/remote.h"
#include "client/cli/support/table.h"

static void print_contract(const struct pairscore_value *contract)
{
    struct table table = {.column_count = 2, .indent = 2};
    const struct pairscore_value *parameter = pairscore_get(contract, "parameter");
    char *aliases = member_join_items(contract, "aliases", ", ");

    print_styled(STYLE_BOLD, "%s", member_get_string(contract, "metric"));
    print_line("  %s", member_get_string(contract, "contract"));
    table_add_property(&table, "formula", member_get_string(contract, "definition"));
    if (parameter) {
        table_add_row_header(&table, "parameter");
        table_add_formatted(&table, STYLE_PLAIN, "%s, after an @; it must be %s",
                            member_get_string(parameter, "name"),
                            member_get_string(parameter, "range"));
    }
    table_add_property(&table, "better", member_get_string(contract, "better"));
    table_add_property(&table, "accuracy", member_get_string(contract, "accuracy"));
    table_add_property(&table, "mergeable", member_is_true(contract, "mergeable") ? "yes" : "no");
    table_add_property(&table, "prefixes",
                       member_is_true(contract, "weighted") ? "weighted-, multi-output-"
                                                            : "multi-output-");
    table_add_property(&table, "aliases", aliases);
    table_add_property(&table, "accepts", member_get_string(contract, "accepts"));
    table_add_property(&table, "refuses", member_get_string(contract, "refuses"));
    table_flush(&table);
    putchar('\n');
    free(aliases);
}

static void print_contracts(struct invocation *, const struct pairscore_value *result)
{
    struct table table = {.column_count = 2, .indent = 2};
    const struct pairscore_value *contract, *adapter;

    for (size_t i = 0; (contract = member_get_item(result, "contracts", i)); i++)
        print_contract(contract);
    print_line("Adapters, which run only if --adapt enables them:");
    for (size_t i = 0; (adapter = member_get_item(result, "adapters", i)); i++)
        table_add_property(&table, member_get_string(adapter, "name"),
                           member_get_string(adapter, "does"));
    table_flush(&table);
}

static enum exit_status run_contracts(struct invocation *invocation)
{
    struct pairscore_request *request = begin_request(invocation);

    put_operands(request, "metric", invocation);
    print_result(invocation, call_method(invocation, request), print_contracts);
    return EXIT_OK;
}

const struct command contracts_command = {
    .name = "contracts",
    .synopsis = "[METRIC...]",
    .operands_max = SIZE_MAX,
    .summary = "List the metrics and adapters, and the inputs that each accepts",
    .method = &methods[METHOD_INDEX_contracts],
    .run = run_contracts,
};
