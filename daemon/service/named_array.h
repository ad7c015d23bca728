/* named_array.h: looks up named arrays, and decides who may use them.
 *
 * An exact score reveals its inputs, so scoring against an array and reading it are one permission.
 * An array is private to its creator and admins until it is shared, which is permanent. Every
 * function requires a transaction. */
#ifndef DAEMON_SERVICE_NAMED_ARRAY_H
#define DAEMON_SERVICE_NAMED_ARRAY_H

#include "daemon/service/call.h"

/* Finds the ENTRY_ARRAY with `name`. Fails with not_found, or like named_array_check_access. */
[[nodiscard]] bool named_array_find(struct call *call, struct slice name, struct entry *array);

bool named_array_is_shared(struct call *call, const struct entry *array);

/* Whether the caller is an admin or the creator, or the array is shared. */
bool named_array_is_accessible(struct call *call, const struct entry *array);

/* Fails with forbidden unless the array is accessible. The message reveals only its name. */
[[nodiscard]] bool named_array_check_access(struct call *call, const struct entry *array);

/* Does nothing if the array is already shared. */
void named_array_share(struct call *call, const struct entry *array);

#endif
