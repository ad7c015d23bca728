#include "daemon/methods/handler.h"

const struct handler *handler_get(const struct method *method)
{
    static const struct handler *const handlers[METHOD_COUNT] = {
#define METHOD(identifier, ...) &identifier##_handler,
#include "schema/methods.def"
    };

    return handlers[method - methods];
}
