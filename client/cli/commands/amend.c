/* `amend` and `retract`: corrections to scores, each recorded with a reason. */
#include <stdlib.h>

#include "client/cli/support/artifact_status.h"
#include "client/cli/support/member.h"
#include "client/cli/support/next_step.h"
#include "client/cli/support/quantity.h"
#include "client/cli/support/remote.h"
#include "client/cli/support/suggest.h"
#include "client/formats/manifest/assignments.h"
#include "client/lib/request.h"

static void print_new_status(const struct pairscore_value *artifact)
{
    const char *status = member_get_string(artifact, "status");

    if (pairscore_get(artifact, "count")) {
        print_line("Applied to %s.",
                   format_quantity(member_get_integer(artifact, "count"), "score").text);
        return;
    }
    print_styled(STYLE_PLAIN, "%s is now ", member_get_string(artifact, "id"));
    print_styled(get_status_style(status), "%s", status);
    print_line(" (%s).", member_get_string(artifact, "reason"));
}

static void print_amendment(struct invocation *invocation, const struct pairscore_value *artifact)
{
    print_new_status(artifact);
    print_reclassification(invocation, artifact);
}

static void print_retraction(struct invocation *invocation, const struct pairscore_value *artifact)
{
    const struct pairscore_value *replacement = pairscore_get(artifact, "replacement");
    struct reason_counts counts = {};

    print_new_status(artifact);
    if (!member_equals(replacement, "status", "valid")) {
        print_reclassification(invocation, artifact);
        return;
    }
    reason_counts_add(&counts, artifact);
    reason_counts_print(&counts, "Related scores");
    suggest_command(invocation,
                    "Its replacement is still valid, and passes the gate. To retract that too",
                    "retract --reason 'its source is retracted'",
                    STRING_LIST(member_get_string(replacement, "id")));
}

static void put_ids_from_stdin(struct pairscore_request *request)
{
    char *line = nullptr;
    size_t capacity = 0, id_count = 0;

    pairscore_begin_list(request, "ids");
    while (getline(&line, &capacity, stdin) >= 0) {
        struct slice id = {line, strcspn(line, "\r\n")};
        if (id.size > 0)
            pack_slice(request_begin_value(request, nullptr), id);
        id_count += id.size > 0;
    }
    pairscore_end(request);
    free(line);
    if (ferror(stdin) || id_count == 0)
        die(EXIT_USAGE, "no ids could be read from standard input; write one id per line, as "
                        "`pairscore list --ids` does");
}

static struct pairscore_request *begin_correction_request(const struct invocation *invocation)
{
    const char *reason = get_required_option(invocation, "reason");
    struct pairscore_request *request = begin_request(invocation);

    if (strcmp(invocation->operands[0], "-") == 0)
        put_ids_from_stdin(request);
    else
        pairscore_put_text(request, "id", invocation->operands[0]);
    pairscore_put_text(request, "reason", reason);
    return request;
}

static enum exit_status run_amend(struct invocation *invocation)
{
    struct pairscore_request *request = begin_correction_request(invocation);
    struct error error;

    if (!manifest_pack_assignments(request_begin_value(request, "set"), invocation->operands + 1,
                                   invocation->operand_count - 1, &error))
        die(EXIT_USAGE, "%s", error.message);
    print_result(invocation, call_method(invocation, request), print_amendment);
    return EXIT_OK;
}

static enum exit_status run_retract(struct invocation *invocation)
{
    struct pairscore_request *request = begin_correction_request(invocation);

    print_result(invocation, call_method(invocation, request), print_retraction);
    return EXIT_OK;
}

#define IDS_FROM_STDIN_HELP \
    "If ID is -, the ids are read from standard input, and corrected atomically.\n"

static const struct command_option correction_options[] = {
    {"reason", "TEXT", "reason to record in the ledger", false},
    {},
};

const struct command amend_command = {
    .name = "amend",
    .synopsis = "ID --reason TEXT FIELD=VALUE...",
    .operands_min = 2,
    .operands_max = SIZE_MAX,
    .summary = "Correct the facts of an imported score",
    .description =
        "FIELD is any manifest field except id and score. An empty VALUE removes the "
        "fact.\n" IDS_FROM_STDIN_HELP "\n"
        "    pairscore amend run-7 --reason 'found in the log' 'prediction_shape=(612,)'\n",
    .options = correction_options,
    .method = &methods[METHOD_INDEX_artifact_amend],
    .tables = TABLES_IN_INPUTS,
    .run = run_amend,
};

const struct command retract_command = {
    .name = "retract",
    .synopsis = "ID --reason TEXT",
    .operands_min = 1,
    .operands_max = 1,
    .summary = "Withdraw a score permanently",
    .description = IDS_FROM_STDIN_HELP,
    .options = correction_options,
    .method = &methods[METHOD_INDEX_artifact_retract],
    .run = run_retract,
};
