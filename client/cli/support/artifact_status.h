/* artifact_status.h: the display order and color of an artifact's status. */
#ifndef CLIENT_CLI_SUPPORT_ARTIFACT_STATUS_H
#define CLIENT_CLI_SUPPORT_ARTIFACT_STATUS_H

#include "client/cli/support/output.h"

/* Returns 0 for "valid", up to 3 for "quarantined", and -1 for any other string. */
int get_status_rank(const char *status);

/* An unknown status is red. */
enum style get_status_style(const char *status);

#endif
