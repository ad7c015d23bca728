#include "daemon/options.h"

#include <ctype.h>
#include <getopt.h>
#include <sched.h>
#include <stdio.h>
#include <sys/resource.h>

#include "schema/version.h"

constexpr size_t CONNECTIONS_DEFAULT = 4096;
constexpr size_t STALL_TIMEOUT_SECONDS_DEFAULT = 30;
constexpr size_t INTERNAL_DESCRIPTOR_COUNT = 64; /* For the ledger, its readers and the loop. */
constexpr size_t BUFFERED_BYTES_DEFAULT = (size_t)4 << 30;

static const char HELP[] =
    "Usage: pairscored --ledger FILE [OPTION]...\n"
    "Scores shaped arrays exactly, under strict contracts, and records the evidence.\n"
    "\n"
    "Options:\n"
    "  --ledger FILE         the SQLite ledger; it is created if it does not exist\n"
    "  --socket PATH         the Unix socket (default: FILE.sock)\n"
    "  --listen HOST:PORT    also serve TCP, with TLS and tokens\n"
    "  --cert FILE           the certificate chain, as PEM; SIGHUP reloads it\n"
    "  --key FILE            its private key, as PEM\n"
    "  --no-retain           refuse every call that would retain array values\n"
    "  --threads N           threads for large inputs (default: one per core)\n"
    "  --kernel NAME         use this vector kernel instead of the fastest\n"
    "  --max-message BYTES   the maximum message size (default: 1G)\n"
    "  --max-buffered BYTES  memory for all messages (default: 4G, at most half of memory)\n"
    "  --max-connections N   concurrent connections (default: 4096)\n"
    "  --stall-seconds N     timeout for a peer that stalls within a message (default: 30)\n"
    "  --on-demand           print the ledger's socket, first starting a daemon if none runs;\n"
    "                        that daemon exits soon after its last client disconnects\n"
    "  --existing            fail instead of creating the ledger\n"
    "  --read-only           with --on-demand: serve a temporary copy if the ledger cannot be\n"
    "                        opened without modifying it, or its disk is full or read-only\n"
    "  --stop                stop the ledger's daemon, and print its kind\n"
    "  --replace-with FILE   with --stop: rename FILE to the ledger, as `pairscore restore` does\n"
    "  --help                print this help\n"
    "  --version             print the version, and the kernels that this CPU supports\n";

int report_failure(const struct error *error)
{
    fprintf(stderr, "pairscored: %s\n", error->message);
    return error->code == ERROR_BAD_REQUEST ? EXIT_USAGE : EXIT_RUNTIME_ERROR;
}

[[noreturn]] static void print_version(void)
{
    printf("pairscored %s\nkernels:", RELEASE_VERSION);
    for (size_t i = 0; metric_get_kernel_name(i); i++)
        printf(" %s", metric_get_kernel_name(i));
    puts("");
    exit(EXIT_SUCCESS);
}

static bool parse_number(const char *name, size_t minimum, size_t maximum, size_t *number,
                         struct error *error)
{
    static const char units[] = "KMG";
    char *end;
    unsigned long long value = strtoull(optarg, &end, 10);
    const char *unit = *end && !end[1] ? strchr(units, toupper((unsigned char)*end)) : nullptr;
    int shift = unit ? 10 * (int)(unit - units + 1) : 0;

    if (!isdigit((unsigned char)*optarg) || (*end && !unit) || value > maximum >> shift ||
        value << shift < minimum)
        return fail(error, ERROR_BAD_REQUEST, "--%s expects a number from %zu to %zu, got \"%s\"",
                    name, minimum, maximum, optarg);
    *number = value << shift;
    return true;
}

static bool parse_kernel(const char **kernel, struct error *error)
{
    for (size_t i = 0; (*kernel = metric_get_kernel_name(i)); i++)
        if (strcmp(*kernel, optarg) == 0)
            return true;
    return fail(error, ERROR_BAD_REQUEST,
                "kernel \"%s\" is unknown or unsupported on this CPU; pairscored --version lists "
                "the kernels",
                optarg);
}

static bool parse_option(struct options *options, int code, const char *name, struct error *error)
{
    struct server_options *server = &options->server;
    const size_t bytes_max = (size_t)1 << 40;

    switch (code) {
    case 'l':
        options->service.ledger_path = optarg;
        break;
    case 's':
        server->socket_path = optarg;
        break;
    case 'L':
        server->listen_address = optarg;
        break;
    case 'c':
        server->certificate_path = optarg;
        break;
    case 'k':
        server->key_path = optarg;
        break;
    case 'R':
        options->service.retain = false;
        break;
    case 'K':
        return parse_kernel(&options->service.kernel, error);
    case 'd':
        options->on_demand = true;
        break;
    case 'e':
        options->requires_existing_ledger = true;
        break;
    case 'r':
        options->service.is_read_only = true;
        break;
    case 'x':
        options->stops_daemon = true;
        break;
    case 'w':
        options->replacement_path = optarg;
        break;
    case 't':
        return parse_number(name, 1, POOL_THREADS_MAX, &options->thread_count, error);
    case 'm':
        return parse_number(name, 1024, bytes_max, &server->limits.message_bytes_max, error);
    case 'b':
        return parse_number(name, 1 << 20, bytes_max, &server->limits.buffered_bytes_max, error);
    case 'n':
        return parse_number(name, 1, 1 << 20, &server->limits.connection_count_max, error);
    case 'S':
        return parse_number(name, 1, 86400, &server->limits.stall_timeout_seconds, error);
    case 'v':
        print_version();
    case 'h':
        fputs(HELP, stdout);
        exit(EXIT_SUCCESS);
    default:
        return fail(error, ERROR_BAD_REQUEST, "see pairscored --help");
    }
    return true;
}

/* A `limit` of 0 means none. */
static size_t apply_limit(size_t value, uint64_t limit)
{
    return limit > 0 && limit < value ? limit : value;
}

static size_t count_cores(void)
{
    cpu_set_t cores;

    return sched_getaffinity(0, sizeof cores, &cores) == 0 ? (size_t)CPU_COUNT(&cores) : 1;
}

static size_t get_default_buffered_bytes(size_t message_bytes_max, size_t reserved_bytes_max)
{
    size_t bytes = 2 * message_bytes_max > BUFFERED_BYTES_DEFAULT ? 2 * message_bytes_max
                                                                  : BUFFERED_BYTES_DEFAULT;

    bytes = apply_limit(bytes, reserved_bytes_max);
    bytes = apply_limit(bytes, uv_get_constrained_memory() / 2);
    return apply_limit(bytes, uv_get_total_memory() / 2);
}

/* At the descriptor limit, libuv closes new connections without calling back, so stay below it. */
static size_t limit_connection_count(size_t requested_count)
{
    const size_t reserved_count = INTERNAL_DESCRIPTOR_COUNT + EXCESS_CONNECTIONS_MAX;
    struct rlimit descriptors = {};

    getrlimit(RLIMIT_NOFILE, &descriptors);
    descriptors.rlim_cur = descriptors.rlim_max;
    setrlimit(RLIMIT_NOFILE, &descriptors);
    getrlimit(RLIMIT_NOFILE, &descriptors);
    return apply_limit(requested_count, descriptors.rlim_cur > reserved_count
                                            ? descriptors.rlim_cur - reserved_count
                                            : 1);
}

bool options_parse(struct options *options, int argc, char **argv, struct error *error)
{
    static const struct option long_options[] = {
        {"ledger", required_argument, nullptr, 'l'},
        {"socket", required_argument, nullptr, 's'},
        {"listen", required_argument, nullptr, 'L'},
        {"cert", required_argument, nullptr, 'c'},
        {"key", required_argument, nullptr, 'k'},
        {"no-retain", no_argument, nullptr, 'R'},
        {"threads", required_argument, nullptr, 't'},
        {"kernel", required_argument, nullptr, 'K'},
        {"max-message", required_argument, nullptr, 'm'},
        {"max-buffered", required_argument, nullptr, 'b'},
        {"max-connections", required_argument, nullptr, 'n'},
        {"stall-seconds", required_argument, nullptr, 'S'},
        {"on-demand", no_argument, nullptr, 'd'},
        {"existing", no_argument, nullptr, 'e'},
        {"read-only", no_argument, nullptr, 'r'},
        {"stop", no_argument, nullptr, 'x'},
        {"replace-with", required_argument, nullptr, 'w'},
        {"help", no_argument, nullptr, 'h'},
        {"version", no_argument, nullptr, 'v'},
        {},
    };
    struct server_options *server = &options->server;
    int index = 0;

    *options = (struct options){
        .service.retain = true,
        .server.limits = {.message_bytes_max = MESSAGE_BYTES_DEFAULT,
                          .connection_count_max = CONNECTIONS_DEFAULT,
                          .stall_timeout_seconds = STALL_TIMEOUT_SECONDS_DEFAULT},
        .thread_count = apply_limit(count_cores(), 32),
    };
    while (optind < argc) {
        const char *argument = argv[optind];
        int code = getopt_long(argc, argv, "+", long_options, &index);
        if (code == -1)
            break;
        /* getopt_long accepts an abbreviation, whose meaning a new option could change. */
        if (code != '?' &&
            strcspn(argument, "=") != strlen("--") + strlen(long_options[index].name))
            return fail(error, ERROR_BAD_REQUEST, "unknown option %s; see pairscored --help",
                        argument);
        if (!parse_option(options, code, long_options[index].name, error))
            return false;
    }
    if (optind < argc)
        return fail(error, ERROR_BAD_REQUEST, "unexpected argument \"%s\"; see pairscored --help",
                    argv[optind]);
    if (!options->service.ledger_path || !*options->service.ledger_path)
        return fail(error, ERROR_BAD_REQUEST, "--ledger FILE is required; see pairscored --help");
    if (!server->listen_address != !server->certificate_path ||
        !server->listen_address != !server->key_path)
        return fail(
            error, ERROR_BAD_REQUEST,
            "--listen, --cert and --key must be given together: TCP is served only with TLS");
    if (options->on_demand && (server->socket_path || server->listen_address))
        return fail(
            error, ERROR_BAD_REQUEST,
            "--on-demand serves only the ledger's default socket; omit --socket and --listen");
    if ((options->service.is_read_only && !options->on_demand) ||
        (options->replacement_path && !options->stops_daemon) ||
        (options->stops_daemon && options->on_demand))
        return fail(error, ERROR_BAD_REQUEST,
                    "--read-only requires --on-demand, --replace-with requires --stop, and --stop "
                    "excludes --on-demand");
    options->requires_existing_ledger |= options->stops_daemon && !options->replacement_path;

    struct rlimit address_space = {RLIM_INFINITY, RLIM_INFINITY};
    getrlimit(RLIMIT_AS, &address_space);
    server->limits.reserved_bytes_max = address_space.rlim_cur / 2;
    if (!server->limits.buffered_bytes_max)
        server->limits.buffered_bytes_max = get_default_buffered_bytes(
            server->limits.message_bytes_max, server->limits.reserved_bytes_max);
    server->limits.connection_count_max =
        limit_connection_count(server->limits.connection_count_max);
    options->service.cache_bytes_max = server->limits.buffered_bytes_max / 8;
    return true;
}
