/* exit_status.h: the exit statuses of `pairscore`. The failures equal `enum pairscore_fault`. */
#ifndef CLIENT_CLI_SUPPORT_EXIT_STATUS_H
#define CLIENT_CLI_SUPPORT_EXIT_STATUS_H

enum exit_status {
    EXIT_OK = 0,
    EXIT_REFUSED = 1, /* A contract refused the input, or the gate or `verify` failed. */
    EXIT_USAGE = 2,   /* A usage error or unreadable input. */
    EXIT_FAULT = 3    /* A failure of the daemon, the connection or local I/O. */
};

#endif
