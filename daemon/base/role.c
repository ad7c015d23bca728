#include "daemon/base/role.h"

static const char *const role_strings[ROLE_COUNT] = {
    [ROLE_READ] = "read",
    [ROLE_SCORE] = "score",
    [ROLE_ADMIN] = "admin",
};

const struct enum_names role_names = {role_strings, ROLE_COUNT};
