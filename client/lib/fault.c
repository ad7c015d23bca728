#include "client/lib/fault.h"

#include <stdarg.h>
#include <stdio.h>

#include "schema/error.h"

static void set_code_and_category(struct pairscore_error *error, const char *name)
{
    static const char *const client_codes[] = {"no_ledger", "untrusted", "unavailable", "timeout"};
    int client_code_index =
        slice_find_index(slice_from_string(name), client_codes, COUNT_OF(client_codes));
    enum error_code code = error_code_parse(slice_from_string(name));

    if (client_code_index >= 0) {
        error->code = client_codes[client_code_index];
        error->fault = fault_has_code(error, "no_ledger") ? PAIRSCORE_INVALID : PAIRSCORE_FAILED;
        return;
    }
    if (code == ERROR_NONE)
        code = ERROR_INTERNAL;
    error->code = error_code_get_name(code);
    if (code == ERROR_STORAGE_FAILED || code == ERROR_INTERNAL)
        error->fault = PAIRSCORE_FAILED;
    else
        error->fault = error_code_is_refusal(code) ? PAIRSCORE_REFUSED : PAIRSCORE_INVALID;
}

void fault_set(struct pairscore_error *error, const char *code, const char *format, ...)
{
    va_list arguments;

    set_code_and_category(error, code);
    error->details = nullptr;
    va_start(arguments);
    vsnprintf(error->message, sizeof error->message, format, arguments);
    va_end(arguments);
}

void fault_set_out_of_memory(struct pairscore_error *error)
{
    fault_set(error, "too_large", "the client ran out of memory");
}

bool fault_has_code(const struct pairscore_error *error, const char *code)
{
    return strcmp(error->code, code) == 0;
}
