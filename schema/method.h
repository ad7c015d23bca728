/* method.h: the rows of methods.def as a table, and the roles that they name. */
#ifndef SCHEMA_METHOD_H
#define SCHEMA_METHOD_H

#include "schema/slice.h"

/* Each role may call every method that the roles before it may call. */
enum role : unsigned {
    ROLE_NONE,
    ROLE_READ,
    ROLE_SCORE,
    ROLE_ADMIN,
    ROLE_COUNT
};

enum method_index {
#define METHOD(identifier, ...) METHOD_INDEX_##identifier,
#include "schema/methods.def"
    METHOD_COUNT
};

struct method {
    const char *name;
    enum role role;
    bool is_idempotent;  /* A client may resend the request after a lost connection. */
    bool needs_id;       /* It is idempotent only with an `id`, which clients generate if absent. */
    bool writes;         /* It may append to the ledger. */
    bool creates_ledger; /* A client may create a missing ledger for it. */
    bool ignores_ledger; /* Its result does not depend on the ledger. */
};

extern const struct method methods[METHOD_COUNT];

/* Returns nullptr for an unknown name. */
const struct method *method_find(struct slice name);

#endif
