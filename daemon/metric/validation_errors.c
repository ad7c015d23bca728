#include "daemon/metric/validation_errors.h"

#include <stdarg.h>
#include <stdio.h>

static void append_input_types(const struct metric_input *input, struct error *error)
{
    const struct array *weights = &input->weights;

    error_append(error, "the target is %s %s%s the prediction is %s %s",
                 dtype_get_name(input->target.dtype), format_shape(&input->target.shape).text,
                 weights->dtype ? "," : " and", dtype_get_name(input->prediction.dtype),
                 format_shape(&input->prediction.shape).text);
    if (weights->dtype)
        error_append(error, " and the weights are %s %s", dtype_get_name(weights->dtype),
                     format_shape(&weights->shape).text);
}

void validation_add_error(struct validation_errors *errors, enum error_code code,
                          unsigned resolving_adapter, const char *format, ...)
{
    struct error *error = &errors->refusal->error;
    char clause[sizeof error->message];
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(clause, sizeof clause, format, arguments);
    va_end(arguments);

    if (!errors->has_errors) {
        *error = (struct error){.code = code};
        append_input_types(errors->input, error);
    }
    error_append(error, "%s %s", errors->has_errors ? ";" : ":", clause);
    error->code = code < error->code ? code : error->code;
    errors->has_errors = true;
    errors->has_unadaptable_error |= !resolving_adapter;
}

bool validation_try_adapter(struct validation_errors *errors, enum adapter adapter,
                            unsigned *applied_adapters)
{
    errors->required_adapters |= adapter;
    *applied_adapters |= errors->input->adapt & adapter;
    return errors->input->adapt & adapter;
}

/* Fills `refusal->redacted`, and removes the delimiters of SENSITIVE from `refusal->error`. */
static void redact_message(struct metric_refusal *refusal)
{
    char *complete = refusal->error.message, *redacted = refusal->redacted.message;
    bool is_sensitive = false;

    for (const char *next = refusal->error.message; *next; next++) {
        if (*next == *SENSITIVE_BEGIN || *next == *SENSITIVE_END) {
            is_sensitive = *next == *SENSITIVE_BEGIN;
            continue;
        }
        if (!is_sensitive)
            *redacted++ = *next;
        *complete++ = *next;
    }
    *complete = *redacted = '\0';
    refusal->redacted.code = refusal->error.code;
}

bool validation_finish_refusal(const struct validation_errors *errors)
{
    struct metric_refusal *refusal = errors->refusal;
    bool is_adaptable = errors->has_errors && !errors->has_unadaptable_error &&
                        error_code_is_refusal(refusal->error.code);

    redact_message(refusal);
    refusal->problem_size = strlen(refusal->error.message);
    refusal->needs = is_adaptable ? errors->required_adapters : 0;
    if (is_adaptable) {
        static constexpr char REMEDY[] = ". To score it, pass --adapt ";
        struct short_string adapters = format_adapters(errors->required_adapters);
        error_append(&refusal->error, "%s%s", REMEDY, adapters.text);
        error_append(&refusal->redacted, "%s%s", REMEDY, adapters.text);
    }
    return false;
}
