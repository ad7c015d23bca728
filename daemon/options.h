/* options.h: pairscored's command line. */
#ifndef DAEMON_OPTIONS_H
#define DAEMON_OPTIONS_H

#include "daemon/net/server.h"
#include "daemon/service/service.h"

enum {
    EXIT_USAGE = 2, /* Also for a file that is not a usable ledger. */
    EXIT_RUNTIME_ERROR = 3,
};

struct options {
    struct service_options service;
    struct server_options server;
    size_t thread_count;
    bool on_demand, requires_existing_ledger, stops_daemon;
    const char *replacement_path; /* From --replace-with, or nullptr. */
};

/* Exits after --help or --version. Lowers the defaults to this process's resource limits. */
[[nodiscard]] bool options_parse(struct options *options, int argc, char **argv,
                                 struct error *error);

/* Prints the error, and returns the exit status for it. */
int report_failure(const struct error *error);

#endif
