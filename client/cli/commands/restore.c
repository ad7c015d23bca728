/* `stop` and `restore`. pairscored performs both, since it holds the ledger's lock meanwhile. */
#include <stdlib.h>
#include <unistd.h>

#include "client/cli/support/backup_download.h"
#include "client/cli/support/json_output.h"
#include "client/cli/support/member.h"
#include "client/cli/support/output.h"
#include "client/cli/support/remote.h"
#include "client/lib/local.h"

static void disconnect_client(struct invocation *invocation)
{
    pairscore_close(invocation->client);
    invocation->client = nullptr;
}

/* Sets the endpoint's path to the ledger's real path. For unix:PATH, the daemon supplies it. */
static void resolve_local_ledger(struct invocation *invocation, struct endpoint *endpoint)
{
    struct pairscore_options options = get_connection_options(invocation);
    struct pairscore_error error;
    char real_path[PATH_MAX];

    if (!endpoint_resolve(endpoint, &options, &error) && endpoint->kind != ENDPOINT_TLS)
        die_with_error(invocation, &error, nullptr);
    if (endpoint->kind == ENDPOINT_TLS)
        die(EXIT_USAGE, "%s cannot use a tls:// server; run it on the daemon's host, with --ledger",
            invocation->command->name);
    if (endpoint->kind == ENDPOINT_SOCKET) {
        struct pairscore_value *status = call_method(invocation, pairscore_request("status"));
        snprintf(endpoint->path, PATH_MAX, "%s", member_get_string(status, "ledger"));
        pairscore_free(status);
        disconnect_client(invocation);
    } else if (realpath(endpoint->path, real_path)) {
        snprintf(endpoint->path, PATH_MAX, "%s", real_path);
    }
}

struct stop_result {
    char daemon_kind[PATH_MAX]; /* "none", "on-demand" or "permanent". */
    const char *kept_path;      /* Of the replaced ledger, or nullptr. */
};

/* Also replaces the ledger, unless `replacement_path` is nullptr. */
static void stop_daemon(const struct invocation *invocation, const struct endpoint *endpoint,
                        const char *replacement_path, struct stop_result *result)
{
    const char *options[LOCAL_OPTIONS_MAX] = {
        "--stop", replacement_path ? "--replace-with" : nullptr, replacement_path};
    struct pairscore_error error;

    if (!local_run_daemon(endpoint, options, result->daemon_kind, &error))
        die_with_error(invocation, &error, nullptr);
    char *separator = strchr(result->daemon_kind, ' ');
    result->kept_path = separator ? separator + 1 : nullptr;
    if (separator)
        *separator = '\0';
}

static struct json_writer begin_json_result(const struct endpoint *endpoint,
                                            const struct stop_result *result)
{
    struct json_writer writer = begin_json_line();

    json_write_string(json_write_key(&writer, "ledger"), endpoint->path);
    json_write_string(json_write_key(&writer, "stopped"), result->daemon_kind);
    return writer;
}

static enum exit_status run_stop(struct invocation *invocation)
{
    struct endpoint endpoint = {};
    struct stop_result result;

    resolve_local_ledger(invocation, &endpoint);
    stop_daemon(invocation, &endpoint, nullptr, &result);
    if (invocation->is_json) {
        struct json_writer writer = begin_json_result(&endpoint, &result);
        end_json_line(&writer);
    } else if (strcmp(result.daemon_kind, "none") == 0) {
        print_line("No daemon serves %s.", endpoint.path);
    } else {
        print_line("Stopped the %s daemon of %s.", result.daemon_kind, endpoint.path);
    }
    return EXIT_OK;
}

const struct command stop_command = {
    .name = "stop",
    .synopsis = "",
    .summary = "Stop the ledger's daemon, and wait until it has closed the file",
    .method = &methods[METHOD_INDEX_status],
    .run = run_stop,
};

/* Leaves the invocation connected to the backup. */
static void verify_backup(struct invocation *invocation, const char *path)
{
    struct pairscore_options options = {
        .ledger = path,
        .existing = true,
        .timeout_seconds = get_connection_options(invocation).timeout_seconds,
    };
    struct pairscore_error error;

    if (access(path, R_OK) != 0)
        die(EXIT_USAGE, "cannot read %s: %m", path);
    invocation->client = pairscore_connect(&options, &error);
    if (!invocation->client)
        die_with_error(invocation, &error, path);
    struct pairscore_request *request = pairscore_request("verify");
    pairscore_put_text(request, "head", get_option(invocation, "head"));
    struct pairscore_value *result = call_method(invocation, request);
    if (!member_is_true(result, "ok"))
        die(EXIT_REFUSED, "%s failed verification, so the ledger is unchanged: %s", path,
            member_get_string(pairscore_get(result, "damage"), "message"));
    pairscore_free(result);
}

static void print_restore(const struct invocation *invocation, const struct endpoint *endpoint,
                          const struct stop_result *result, const struct pairscore_value *snapshot)
{
    if (invocation->is_json) {
        struct json_writer writer = begin_json_result(endpoint, result);
        json_write_string(json_write_key(&writer, "replaced"), result->kept_path);
        copy_json_member(&writer, snapshot, "entries");
        copy_json_member(&writer, snapshot, "head");
        end_json_line(&writer);
        return;
    }
    print_line("Restored %s from %s: %s entries.", endpoint->path, invocation->operands[0],
               member_format_count(snapshot, "entries").text);
    if (result->kept_path)
        print_line("The replaced ledger is kept as %s.", result->kept_path);
    if (strcmp(result->daemon_kind, "permanent") == 0)
        print_line("Its permanent daemon was stopped; start it again.");
    print_line("head  %s", member_get_string(snapshot, "head"));
}

static char replacement_path[PATH_MAX + 32];

static void remove_replacement(void)
{
    unlink(replacement_path);
}

static enum exit_status run_restore(struct invocation *invocation)
{
    struct endpoint endpoint = {};
    struct stop_result result;

    resolve_local_ledger(invocation, &endpoint);
    verify_backup(invocation, invocation->operands[0]);
    snprintf(replacement_path, sizeof replacement_path, "%s.restoring-%d", endpoint.path, getpid());
    struct pairscore_value *snapshot = download_backup(invocation, replacement_path);
    atexit(remove_replacement);
    disconnect_client(invocation);
    stop_daemon(invocation, &endpoint, replacement_path, &result);
    print_restore(invocation, &endpoint, &result, snapshot);
    pairscore_free(snapshot);
    return EXIT_OK;
}

const struct command restore_command = {
    .name = "restore",
    .synopsis = "BACKUP",
    .operands_min = 1,
    .operands_max = 1,
    .summary = "Verify a backup, and replace the ledger with a copy of it",
    .description =
        "The ledger's daemon is stopped, and the replaced ledger is kept as LEDGER.replaced-N.\n",
    .options =
        (const struct command_option[]){
            {"head", "DIGEST", "also check that the backup's chain contains this head", false},
            {},
        },
    .method = &methods[METHOD_INDEX_verify],
    .run = run_restore,
};
