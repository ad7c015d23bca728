/* validation_errors.h: collects all validation errors of a pair into one refusal. */
#ifndef DAEMON_METRIC_VALIDATION_ERRORS_H
#define DAEMON_METRIC_VALIDATION_ERRORS_H

#include "daemon/metric/input.h"
#include "daemon/metric/result.h"

/* Delimits the part of a format string that quotes an observation id or an array value, which
 * validation_finish_refusal omits from the redacted message. Quoted ids escape these characters. */
#define SENSITIVE_BEGIN "\002"
#define SENSITIVE_END "\003"
#define SENSITIVE(text) SENSITIVE_BEGIN text SENSITIVE_END

/* Initialize `input` and `refusal`, and the other members to zero. */
struct validation_errors {
    const struct metric_input *input;
    struct metric_refusal *refusal;
    bool has_errors;
    bool has_unadaptable_error; /* No adapter resolves at least one of the errors. */
    unsigned required_adapters; /* Whether or not input->adapt permits them. */
};

/* Appends a clause to the refusal's message, and retains the code with the highest precedence.
 * `resolving_adapter` is the adapter that would resolve this error, or 0. */
[[gnu::format(printf, 4, 5)]]
void validation_add_error(struct validation_errors *errors, enum error_code code,
                          unsigned resolving_adapter, const char *format, ...);

/* Records that the pair requires `adapter`. If input->adapt permits it, adds it to
 * `*applied_adapters` and returns true. */
[[nodiscard]] bool validation_try_adapter(struct validation_errors *errors, enum adapter adapter,
                                          unsigned *applied_adapters);

/* Completes the refusal after any failure, naming the required adapters if they resolve every
 * error. Always returns false. */
bool validation_finish_refusal(const struct validation_errors *errors);

#endif
