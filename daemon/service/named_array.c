#include "daemon/service/named_array.h"

bool named_array_find(struct call *call, struct slice name, struct entry *array)
{
    if (ledger_find_by_name(call->transaction, ENTRY_ARRAY, name, call->zone, array))
        return named_array_check_access(call, array);
    return call_fail(call, ERROR_NOT_FOUND,
                     "no array is named \"%.*s\"; store it with `array put`, or see `array list`",
                     SLICE_ARGS(name));
}

bool named_array_is_shared(struct call *call, const struct entry *array)
{
    return ledger_has_name_since(call->transaction, ENTRY_SHARE, array->name, array->seq);
}

bool named_array_is_accessible(struct call *call, const struct entry *array)
{
    return call->caller->role == ROLE_ADMIN || token_created_array(call->caller->token, array) ||
           named_array_is_shared(call, array);
}

bool named_array_check_access(struct call *call, const struct entry *array)
{
    return named_array_is_accessible(call, array) ||
           call_fail(call, ERROR_FORBIDDEN,
                     "array \"%.*s\" is private to its creator and admins; ask one of them to run "
                     "`pairscore array share`, or use another name",
                     SLICE_ARGS(array->name));
}

void named_array_share(struct call *call, const struct entry *array)
{
    struct entry share = {
        .kind = ENTRY_SHARE, .created_by = call->caller->name, .name = array->name};

    if (!named_array_is_shared(call, array))
        ledger_append_or_fail(call->transaction, &share);
}
