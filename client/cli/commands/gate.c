/* `gate`: exits with 0 only if every given score may be published. */
#include "client/cli/support/member.h"
#include "client/cli/support/parameters.h"
#include "client/cli/support/remote.h"
#include "client/cli/support/table.h"

static void print_verdict(struct invocation *invocation, const struct pairscore_value *verdict)
{
    struct table table = {.column_count = 3};
    const struct pairscore_value *result;
    size_t failure_count = 0;

    for (size_t i = 0; (result = member_get_item(verdict, "results", i)); i++) {
        bool has_passed = member_is_true(result, "passed");
        failure_count += !has_passed;
        table_add_formatted(&table, has_passed ? STYLE_GREEN : STYLE_RED, "%s",
                            has_passed ? "pass" : "FAIL");
        table_add_text(&table, member_get_string(result, "id"));
        if (has_option(invocation, "as-of") && !*member_get_string(result, "reason"))
            table_add_text(&table, "The ledger had no score with this id at that time.");
        else
            table_add_text(&table,
                           member_get_string(result, has_passed ? "reason" : "explanation"));
    }
    table_flush(&table);
    if (failure_count > 0)
        print_line("The gate failed: %zu of %zu may not be published.", failure_count,
                   invocation->operand_count);
    else
        print_line("The gate passed.");
}

static enum exit_status run_gate(struct invocation *invocation)
{
    struct pairscore_request *request = begin_request(invocation);

    put_operands(request, "ids", invocation);
    pairscore_put_text(request, "as_of", get_option(invocation, "as-of"));
    struct pairscore_value *verdict = call_method(invocation, request);
    bool has_passed = member_is_true(verdict, "passed");
    print_result(invocation, verdict, print_verdict);
    return has_passed ? EXIT_OK : EXIT_REFUSED;
}

const struct command gate_command = {
    .name = "gate",
    .synopsis = "ID...",
    .operands_min = 1,
    .operands_max = SIZE_MAX,
    .summary = "Fail unless every score is valid and not superseded",
    .options =
        (const struct command_option[]){
            {"as-of", "TIME", "use the state of the ledger at TIME", false},
            {},
        },
    .method = &methods[METHOD_INDEX_gate],
    .run = run_gate,
};
