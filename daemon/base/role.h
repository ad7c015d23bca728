/* role.h: the names of the values of `enum role`, for field tables. */
#ifndef DAEMON_BASE_ROLE_H
#define DAEMON_BASE_ROLE_H

#include "daemon/base/field.h"
#include "schema/method.h"

extern const struct enum_names role_names;

#endif
