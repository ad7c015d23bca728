#include "client/cli/support/allocation.h"

#include <stdio.h>
#include <stdlib.h>

#include "client/cli/support/exit_status.h"

void *check_allocation(void *memory)
{
    if (!memory) {
        fputs("pairscore: out of memory\n", stderr);
        exit(EXIT_FAULT);
    }
    return memory;
}
