#include "client/cli/support/remote.h"

#include <ftw.h>
#include <limits.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "client/cli/support/allocation.h"
#include "client/cli/support/json_output.h"
#include "client/cli/support/member.h"
#include "client/cli/support/output.h"
#include "client/cli/support/suggest.h"
#include "client/lib/client.h"
#include "client/lib/fault.h"
#include "client/lib/value.h"
#include "schema/adapter.h"

/* Returns 0, which selects the library's default, if --timeout is absent. */
static double get_timeout_seconds(const struct invocation *invocation)
{
    const char *text = get_option(invocation, "timeout");
    char *end;

    if (!text)
        return 0;
    double seconds = strtod(text, &end);
    if (*end || !(seconds > 0))
        die(EXIT_USAGE, "--timeout: expected a positive number of seconds, got \"%s\"", text);
    return seconds;
}

static char temporary_directory[] = P_tmpdir "/pairscore-XXXXXX";

static int remove_directory_entry(const char *path, const struct stat *, int, struct FTW *)
{
    remove(path);
    return 0;
}

static void remove_temporary_directory(void)
{
    nftw(temporary_directory, remove_directory_entry, 1, FTW_DEPTH | FTW_PHYS);
}

/* Connects to an empty ledger, which is removed at exit. */
static struct pairscore *connect_to_temporary_ledger(struct pairscore_options options,
                                                     struct pairscore_error *error)
{
    char path[PATH_MAX];

    if (!mkdtemp(temporary_directory))
        die(EXIT_FAULT, "cannot create a temporary directory in " P_tmpdir ": %m");
    atexit(remove_temporary_directory);
    snprintf(path, sizeof path, "%s/scratch.db", temporary_directory);
    mknod(path, S_IFREG | 0600, 0); /* The library reports only the creation of a missing file. */
    options.ledger = path;
    options.existing = false;
    return pairscore_connect(&options, error);
}

struct pairscore_options get_connection_options(const struct invocation *invocation)
{
    return (struct pairscore_options){
        .server = get_option(invocation, "server"),
        .ledger = get_option(invocation, "ledger"),
        .ca_file = get_option(invocation, "ca"),
        .token_file = get_option(invocation, "token-file"),
        .timeout_seconds = get_timeout_seconds(invocation),
    };
}

struct pairscore *get_client(struct invocation *invocation)
{
    if (invocation->client)
        return invocation->client;
    const struct method *method = invocation->command->method;
    bool is_dry_run = has_option(invocation, "dry-run");
    bool allows_temporary_ledger = method->ignores_ledger || (method->creates_ledger && is_dry_run);
    struct pairscore_options options = get_connection_options(invocation);
    struct pairscore_error error;

    options.existing = !method->creates_ledger || is_dry_run;
    invocation->client = client_connect(&options, method->writes, &error);
    if (!invocation->client && allows_temporary_ledger && fault_has_code(&error, "no_ledger"))
        invocation->client = connect_to_temporary_ledger(options, &error);
    if (!invocation->client)
        die_with_error(invocation, &error, nullptr);
    return invocation->client;
}

struct pairscore_request *begin_request(const struct invocation *invocation)
{
    return check_allocation(pairscore_request(invocation->command->method->name));
}

struct pairscore_value *call_method(struct invocation *invocation,
                                    struct pairscore_request *request)
{
    struct pairscore_error error;
    struct pairscore_value *result = pairscore_call(get_client(invocation), request, &error);

    if (!result)
        die_with_error(invocation, &error, nullptr);
    return result;
}

struct pairscore_value *fetch_next_page(struct invocation *invocation,
                                        struct pairscore_request *request,
                                        struct pairscore_value *previous_page)
{
    pairscore_put_value(request, "after", pairscore_get(previous_page, "next"));
    pairscore_free(previous_page);
    return call_method(invocation, request);
}

static void print_json_error(const struct pairscore_error *error, const char *location)
{
    struct json_writer writer = begin_json_line();

    json_begin_object(json_write_key(&writer, "error"));
    json_write_string(json_write_key(&writer, "code"), error->code);
    json_write_string(json_write_key(&writer, "message"), error->message);
    if (location)
        json_write_string(json_write_key(&writer, "where"), location);
    json_write_value(json_write_key(&writer, "details"), value_get_object(error->details));
    json_end_object(&writer);
    end_json_line(&writer);
}

void die_with_error(const struct invocation *invocation, const struct pairscore_error *error,
                    const char *location)
{
    const char *prefix = location ? location : "", *separator = location ? ": " : "";
    const char *refusal_id = member_get_string(error->details, "id");
    unsigned required_adapters = member_get_adapters(error->details, "needs");

    if (invocation->is_json)
        print_json_error(error, location);
    if (error->fault != PAIRSCORE_REFUSED)
        die((enum exit_status)error->fault, "%s%s%s", prefix, separator, error->message);

    /* The full message names the adapters in protocol syntax; the suggestion replaces that part. */
    print_paragraph(stderr, 0, "pairscore: refused (%s): %s%s%s", error->code, prefix, separator,
                    required_adapters ? member_get_string(error->details, "problem")
                                      : error->message);
    if (*refusal_id)
        print_paragraph(stderr, 0, "The refusal is recorded as %s.", refusal_id);
    /* The daemon's message names no option, because each client has its own. */
    if (strstr(error->message, "pair them by position") &&
        command_find_option(invocation->command, "by-position"))
        print_paragraph(stderr, 0, "--by-position pairs by position, and --key names the ids.");
    if (required_adapters && command_find_option(invocation->command, "adapt"))
        suggest_rerun(
            invocation, stderr, "If the rows correspond one to one, enable the adapters", "adapt",
            format_adapters(required_adapters | get_adapters_option(invocation, "adapt")).text);
    exit(EXIT_REFUSED);
}

void print_result(struct invocation *invocation, struct pairscore_value *result,
                  void (*print_text)(struct invocation *invocation,
                                     const struct pairscore_value *result))
{
    if (invocation->is_json)
        print_json_line(result);
    else
        print_text(invocation, result);
    pairscore_free(result);
}
