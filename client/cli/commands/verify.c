/* `verify`: exits with 0 only if the ledger is intact. */
#include <inttypes.h>

#include "client/cli/support/member.h"
#include "client/cli/support/output.h"
#include "client/cli/support/quantity.h"
#include "client/cli/support/remote.h"

static void print_success(struct invocation *invocation, const struct pairscore_value *result)
{
    print_styled(STYLE_GREEN, "The ledger is intact.");
    print_line(" Checked %s entries, %s and %s.", member_format_count(result, "entries").text,
               format_quantity(member_get_integer(result, "artifacts"), "artifact").text,
               format_quantity(member_get_integer(result, "arrays"), "array").text);
    if (has_option(invocation, "head"))
        print_line("The chain contains the --head digest.");
    else
        print_line("Store the head elsewhere: `verify --head` also detects a rewritten or "
                   "truncated chain.");
    print_line("head  %s", member_get_string(result, "head"));
}

static void print_failure(struct invocation *, const struct pairscore_value *result)
{
    const struct pairscore_value *damage = pairscore_get(result, "damage");

    print_styled(STYLE_RED, "Verification failed");
    if (member_get_integer(damage, "seq") > 0)
        print_styled(STYLE_PLAIN, " at entry %" PRId64, member_get_integer(damage, "seq"));
    if (*member_get_string(damage, "id"))
        print_styled(STYLE_PLAIN, " (%s)", member_get_string(damage, "id"));
    print_line(": %s", member_get_string(damage, "message"));
}

static enum exit_status run_verify(struct invocation *invocation)
{
    struct pairscore_request *request = begin_request(invocation);

    pairscore_put_text(request, "head", get_option(invocation, "head"));
    struct pairscore_value *result = call_method(invocation, request);
    bool is_intact = member_is_true(result, "ok");
    print_result(invocation, result, is_intact ? print_success : print_failure);
    return is_intact ? EXIT_OK : EXIT_REFUSED;
}

const struct command verify_command = {
    .name = "verify",
    .synopsis = "",
    .summary = "Check the hash chain, the retained arrays and every status",
    .options =
        (const struct command_option[]){
            {"head", "DIGEST", "also check that the chain contains this earlier head", false},
            {},
        },
    .method = &methods[METHOD_INDEX_verify],
    .run = run_verify,
};
