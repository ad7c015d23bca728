/* `token add`, `token list` and `token revoke`: the credentials of TLS clients. */
#include "client/cli/support/listing.h"
#include "client/cli/support/member.h"
#include "client/cli/support/remote.h"

/* Only the token goes to standard output, so that it can be redirected to a file. */
static void print_new_token(struct invocation *, const struct pairscore_value *token)
{
    print_line("%s", member_get_string(token, "token"));
    print_paragraph(stderr, 0,
                    "The token of %s has the role %s, and cannot be shown again. Clients read it "
                    "from $PAIRSCORE_TOKEN, or from the file named by $PAIRSCORE_TOKEN_FILE.",
                    member_get_string(token, "name"), member_get_string(token, "role"));
    if (pairscore_get(token, "expires_at"))
        print_paragraph(stderr, 0, "It expires at %s.",
                        member_format_time(token, "expires_at").text);
}

static enum exit_status run_token_add(struct invocation *invocation)
{
    const char *role = get_required_option(invocation, "role");
    struct pairscore_request *request = begin_request(invocation);

    pairscore_put_text(request, "name", invocation->operands[0]);
    pairscore_put_text(request, "role", role);
    pairscore_put_text(request, "expires", get_option(invocation, "expires"));
    print_result(invocation, call_method(invocation, request), print_new_token);
    return EXIT_OK;
}

static void add_token_row(struct table *table, const struct pairscore_value *token)
{
    const char *inactive_state = member_is_true(token, "revoked")   ? "revoked"
                                 : member_is_true(token, "expired") ? "expired"
                                                                    : nullptr;

    table_add_text(table, member_get_string(token, "name"));
    table_add_text(table, member_get_string(token, "role"));
    table_add_formatted(table, inactive_state ? STYLE_RED : STYLE_GREEN, "%s",
                        inactive_state ? inactive_state : "active");
    table_add_text(table, member_format_time(token, "created_at").text);
    table_add_text(table, member_get_string(token, "created_by"));
    table_add_text(table, pairscore_get(token, "expires_at")
                              ? member_format_time(token, "expires_at").text
                              : "never");
}

static enum exit_status run_token_list(struct invocation *invocation)
{
    const struct listing listing = {
        .items_key = "tokens",
        .titles = STRING_LIST("NAME", "ROLE", "STATE", "CREATED", "BY", "EXPIRES"),
        .add_row = add_token_row,
    };

    listing_print(invocation, &listing);
    return EXIT_OK;
}

static void print_revocation(struct invocation *, const struct pairscore_value *token)
{
    print_line("The token of %s is revoked, including on open connections.",
               member_get_string(token, "name"));
}

static enum exit_status run_token_revoke(struct invocation *invocation)
{
    struct pairscore_request *request = begin_request(invocation);

    pairscore_put_text(request, "name", invocation->operands[0]);
    print_result(invocation, call_method(invocation, request), print_revocation);
    return EXIT_OK;
}

const struct command token_add_command = {
    .name = "token add",
    .synopsis = "NAME --role ROLE",
    .operands_min = 1,
    .operands_max = 1,
    .summary = "Create a token for a remote client, and print it once",
    .options =
        (const struct command_option[]){
            {"role", "ROLE", "read, score or admin", false},
            {"expires", "WHEN", "a time, or a duration such as 90s, 15m, 12h, 30d or 2w", false},
            {},
        },
    .method = &methods[METHOD_INDEX_token_add],
    .run = run_token_add,
};

const struct command token_list_command = {
    .name = "token list",
    .synopsis = "",
    .summary = "List the names, roles and expiry times of the tokens",
    .method = &methods[METHOD_INDEX_token_list],
    .run = run_token_list,
};

const struct command token_revoke_command = {
    .name = "token revoke",
    .synopsis = "NAME",
    .operands_min = 1,
    .operands_max = 1,
    .summary = "Revoke a token immediately",
    .method = &methods[METHOD_INDEX_token_revoke],
    .run = run_token_revoke,
};
