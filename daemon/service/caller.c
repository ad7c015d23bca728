#include "daemon/service/caller.h"

#include <unistd.h>

#include "daemon/service/tokens.h"

bool caller_has_access(const struct caller *caller)
{
    return caller->role != ROLE_NONE &&
           !(caller->token && (caller->token->is_revoked || token_is_expired(caller->token)));
}

void caller_close(struct caller *caller)
{
    if (caller->snapshot.size_bytes)
        close(caller->snapshot.fd);
    caller->snapshot = (struct backup_file){};
}
