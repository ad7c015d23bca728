/* fault.h: sets a `struct pairscore_error`. The error code determines its `fault` category. */
#ifndef CLIENT_LIB_FAULT_H
#define CLIENT_LIB_FAULT_H

#include "client/lib/pairscore.h"

/* An unknown `code`, which a newer daemon may send, becomes "internal". */
[[gnu::format(printf, 3, 4)]]
void fault_set(struct pairscore_error *error, const char *code, const char *format, ...);

void fault_set_out_of_memory(struct pairscore_error *error);

/* These set the error and evaluate to false, as macros so that static analysis sees the value. */
#define fault(...) (fault_set(__VA_ARGS__), false)
#define fault_out_of_memory(error) (fault_set_out_of_memory(error), false)

bool fault_has_code(const struct pairscore_error *error, const char *code);

#endif
