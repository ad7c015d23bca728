#include "client/lib/endpoint.h"

#include <errno.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "client/lib/fault.h"
#include "schema/slice.h"

constexpr int DEFAULT_TIMEOUT_MS = 600 * 1000;
constexpr int CONNECT_TIMEOUT_MS = 30 * 1000;

static const char *get_nonempty_env(const char *name)
{
    const char *value = secure_getenv(name);

    return value && *value ? value : nullptr;
}

/* The caller may change its working directory before the client reconnects. */
static bool set_absolute_path(struct endpoint *endpoint, const char *path,
                              struct pairscore_error *error)
{
    char directory[PATH_MAX] = "";

    if (!*path)
        return fault(error, "bad_request", "the path of a ledger, socket or CA file is empty");
    if (*path != '/' && !getcwd(directory, sizeof directory))
        return fault(error, "bad_request", "cannot get the working directory: %m");
    if (snprintf(endpoint->path, PATH_MAX, "%s%s%s", directory, *directory ? "/" : "", path) >=
        PATH_MAX)
        return fault(error, "bad_request", "the path %.80s... is too long", path);
    return true;
}

static bool set_token(struct endpoint *endpoint, struct slice token, struct pairscore_error *error)
{
    token = slice_trim(token);
    if (token.size == 0 || !slice_copy_to_buffer(token, endpoint->token, sizeof endpoint->token))
        return fault(
            error, "unauthorized",
            "%s requires a token; set PAIRSCORE_TOKEN, or set PAIRSCORE_TOKEN_FILE to a file that "
            "contains only the token. Run `pairscore token add` on the server to create one",
            endpoint->name);
    return true;
}

static bool load_token(struct endpoint *endpoint, const struct pairscore_options *options,
                       struct pairscore_error *error)
{
    const char *token = options->token, *path = options->token_file;
    char contents[2 * sizeof endpoint->token];

    if (!token && !path) {
        token = get_nonempty_env("PAIRSCORE_TOKEN");
        path = get_nonempty_env("PAIRSCORE_TOKEN_FILE");
    }
    if (token || !path)
        return set_token(endpoint, slice_from_string(token), error);

    FILE *file = fopen(path, "re");
    if (!file)
        return fault(error, "bad_request", "cannot read the token file %s: %m", path);
    size_t size = fread(contents, 1, sizeof contents, file);
    fclose(file);
    bool is_valid = set_token(endpoint, (struct slice){contents, size}, error);
    explicit_bzero(contents, size);
    return is_valid || fault(error, "unauthorized",
                             "%s holds no token; expected a file that contains only the line "
                             "printed by `pairscore token add`",
                             path);
}

static bool parse_tls_url(struct endpoint *endpoint, const char *url)
{
    int end = 0;

    if (sscanf(url, "tls://[%255[^]]]:%5[0-9]%n", endpoint->host, endpoint->port, &end) != 2)
        sscanf(url, "tls://%255[^:/]:%5[0-9]%n", endpoint->host, endpoint->port, &end);
    return end > 0 && (!url[end] || strcmp(url + end, "/") == 0) &&
           strtol(endpoint->port, nullptr, 10) <= UINT16_MAX;
}

static bool resolve_server(struct endpoint *endpoint, const char *url,
                           const struct pairscore_options *options, struct pairscore_error *error)
{
    const char *ca_file = options->ca_file ? options->ca_file : get_nonempty_env("PAIRSCORE_CA");

    if (strncmp(url, "unix:", strlen("unix:")) == 0) {
        endpoint->kind = ENDPOINT_SOCKET;
        return set_absolute_path(endpoint, url + strlen("unix:"), error);
    }
    endpoint->kind = ENDPOINT_TLS;
    if (!parse_tls_url(endpoint, url))
        return fault(error, "bad_request",
                     "invalid server URL \"%.200s\"; expected unix:PATH or tls://HOST:PORT", url);
    return (!ca_file || set_absolute_path(endpoint, ca_file, error)) &&
           load_token(endpoint, options, error);
}

bool endpoint_resolve(struct endpoint *endpoint, const struct pairscore_options *options,
                      struct pairscore_error *error)
{
    const char *server = options->server, *ledger = options->ledger;
    double timeout_ms = options->timeout_seconds * 1000;

    if (server && ledger)
        return fault(error, "bad_request", "specify a server or a ledger, not both");
    if (!(timeout_ms >= 0))
        return fault(error, "bad_request",
                     "the timeout must be a positive number of seconds, got %g",
                     options->timeout_seconds);
    if (!server && !ledger) {
        server = get_nonempty_env("PAIRSCORE_SERVER");
        ledger = get_nonempty_env("PAIRSCORE_LEDGER");
        if (!ledger)
            ledger = "pairscore.db";
    }
    *endpoint =
        (struct endpoint){.must_exist = options->existing, .timeout_ms = DEFAULT_TIMEOUT_MS};
    if (timeout_ms > 0)
        endpoint->timeout_ms = timeout_ms < INT_MAX ? (int)ceil(timeout_ms) : INT_MAX;
    snprintf(endpoint->name, sizeof endpoint->name, "%s", server ? server : ledger);
    return server ? resolve_server(endpoint, server, options, error)
                  : set_absolute_path(endpoint, ledger, error);
}

int endpoint_get_connect_timeout_ms(const struct endpoint *endpoint)
{
    return endpoint->timeout_ms < CONNECT_TIMEOUT_MS ? endpoint->timeout_ms : CONNECT_TIMEOUT_MS;
}
