/* advice.h: the user-facing explanation and remedy for each reason. */
#ifndef DAEMON_RECOVERY_ADVICE_H
#define DAEMON_RECOVERY_ADVICE_H

#include "daemon/base/reason.h"

struct advice {
    const char *explanation; /* Why an artifact has this reason. */
    const char *remedy;      /* How to resolve it; nullptr if the score is valid or retracted. */
};

/* The strings are static. */
struct advice advice_get(enum reason reason);

#endif
