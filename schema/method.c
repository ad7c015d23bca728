#include "schema/method.h"

enum {
    IDEMPOTENT = 1 << 0,
    NEEDS_ID = 1 << 1,
    WRITES = 1 << 2,
    CREATES_LEDGER = 1 << 3,
    IGNORES_LEDGER = 1 << 4,
};

const struct method methods[] = {
#define METHOD(identifier, method_name, lowest_role, flags) \
    {                                                       \
        .name = (method_name),                              \
        .role = ROLE_##lowest_role,                         \
        .is_idempotent = (flags) & IDEMPOTENT,              \
        .needs_id = (flags) & NEEDS_ID,                     \
        .writes = (flags) & WRITES,                         \
        .creates_ledger = (flags) & CREATES_LEDGER,         \
        .ignores_ledger = (flags) & IGNORES_LEDGER,         \
    },
#include "schema/methods.def"
};

const struct method *method_find(struct slice name)
{
    for (const struct method *method = methods; method < methods + METHOD_COUNT; method++)
        if (slice_equals_string(name, method->name))
            return method;
    return nullptr;
}
