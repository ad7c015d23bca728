/* `version add` and `version list`: which versions of the user's metric code could broadcast. */
#include <stdlib.h>

#include "client/cli/support/git.h"
#include "client/cli/support/listing.h"
#include "client/cli/support/member.h"
#include "client/cli/support/next_step.h"
#include "client/cli/support/parameters.h"
#include "client/cli/support/remote.h"
#include "client/cli/support/suggest.h"
#include "client/lib/request.h"
#include "schema/adapter.h"

static void print_registration(struct invocation *invocation, const struct pairscore_value *result)
{
    print_line("Versions marked %s: %s added, %s updated, %s unchanged.",
               has_option(invocation, "affected") ? "affected" : "unaffected",
               member_format_count(result, "added").text,
               member_format_count(result, "updated").text,
               member_format_count(result, "unchanged").text);
    if (member_get_item(result, "counts", 0))
        print_reclassification(invocation, result);
    else
        suggest_command(invocation, "No score was reclassified. Next, import the old scores",
                        "import MANIFEST", nullptr);
}

static void put_commits(struct pairscore_request *request, const struct invocation *invocation)
{
    const char *repository = has_option(invocation, "repo") ? get_option(invocation, "repo") : ".";

    pairscore_begin_list(request, "names");
    for (const char **revision = invocation->operands; *revision; revision++) {
        /* A..B also contains merged branches that started before A, and so may lack a fix in A. */
        const char *option = strstr(*revision, "..") && has_option(invocation, "unaffected")
                                 ? "--ancestry-path"
                             : has_option(invocation, "ancestors") ? "--do-walk"
                                                                   : "--no-walk";
        char *commits = git_list_commits(repository, option, *revision), *remaining = commits;

        for (const char *commit; (commit = strtok_r(remaining, "\n", &remaining));)
            pairscore_put_text(request, nullptr, commit);
        free(commits);
    }
    pairscore_end(request);
}

static enum exit_status run_version_add(struct invocation *invocation)
{
    bool is_affected = has_option(invocation, "affected");

    if (is_affected == has_option(invocation, "unaffected"))
        die(EXIT_USAGE, "specify either --affected or --unaffected, according to whether the "
                        "code could broadcast");
    if (!has_option(invocation, "git") &&
        (has_option(invocation, "repo") || has_option(invocation, "ancestors")))
        die(EXIT_USAGE, "--repo and --ancestors require --git");
    unsigned accepted_adapters = get_adapters_option(invocation, "accept");
    struct pairscore_request *request = begin_request(invocation);

    if (has_option(invocation, "git"))
        put_commits(request, invocation);
    else
        put_operands(request, "names", invocation);
    pairscore_put_bool(request, "affected", is_affected);
    request_put_adapters(request, "accept", accepted_adapters);
    pairscore_put_text(request, "note", get_option(invocation, "note"));
    print_result(invocation, call_method(invocation, request), print_registration);
    return EXIT_OK;
}

static void add_version_row(struct table *table, const struct pairscore_value *version)
{
    bool is_affected = member_is_true(version, "affected");

    table_add_text(table, member_get_string(version, "name"));
    table_add_formatted(table, is_affected ? STYLE_RED : STYLE_GREEN, "%s",
                        is_affected ? "affected" : "unaffected");
    table_add_text(table, format_adapters(member_get_adapters(version, "accept")).text);
    table_add_text(table, member_format_time(version, "created_at").text);
    table_add_text(table, member_get_string(version, "created_by"));
    table_add_text(table, member_get_string(version, "note"));
}

static enum exit_status run_version_list(struct invocation *invocation)
{
    const struct listing listing = {
        .items_key = "versions",
        .titles = STRING_LIST("VERSION", "CODE", "ACCEPTS", "REGISTERED", "BY", "NOTE"),
        .add_row = add_version_row,
    };

    listing_print(invocation, &listing);
    return EXIT_OK;
}

const struct command version_add_command = {
    .section_title = "Recover old scores",
    .name = "version add",
    .synopsis = "NAME... --affected|--unaffected",
    .operands_min = 1,
    .operands_max = SIZE_MAX,
    .summary = "Register whether versions of your metric code could broadcast",
    .description = "NAME is any string, usually a commit. The version's scores are reclassified "
                   "immediately.\n"
                   "With --git, NAME is a commit or a range A..B, which excludes A. A range of\n"
                   "--unaffected commits contains only the descendants of A.\n\n"
                   "    pairscore version add --git BUG^..FIX^ --affected\n"
                   "    pairscore version add --git FIX FIX..HEAD --unaffected\n",
    .options =
        (const struct command_option[]){
            {"affected", nullptr, "the code could subtract arrays of unchecked shapes", false},
            {"unaffected", nullptr, "the code could not broadcast", false},
            {"git", nullptr, "resolve each NAME as a git commit or range", false},
            {"repo", "DIR", "the repository for --git (default: the working directory)", false},
            {"ancestors", nullptr, "with --git, also register the ancestors of each commit", false},
            {"accept", "A,B", "accept float inputs of equal shape that need column or widen", true},
            {"note", "TEXT", "justification; required to change a registered version", false},
            {},
        },
    .method = &methods[METHOD_INDEX_version_add],
    .run = run_version_add,
};

const struct command version_list_command = {
    .name = "version list",
    .synopsis = "",
    .summary = "List the registered versions",
    .method = &methods[METHOD_INDEX_version_list],
    .run = run_version_list,
};
