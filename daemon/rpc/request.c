#include "daemon/rpc/request.h"

#include "daemon/base/encode.h"
#include "daemon/base/utf8.h"
#include "daemon/rpc/decode.h"
#include "daemon/service/tokens.h"

constexpr size_t ZONE_CHUNK_BYTES = 6 << 10; /* A small score needs only one chunk. */

bool request_init(struct request *request, struct service *service, struct caller *caller,
                  struct payload *payloads)
{
    request->call.service = service;
    request->call.caller = caller;
    request->call.zone = &request->zone;
    request->call.payloads = payloads;
    return msgpack_zone_init(&request->zone, ZONE_CHUNK_BYTES);
}

void request_destroy(struct request *request)
{
    msgpack_zone_destroy(&request->zone);
}

bool request_check_token(struct request *request)
{
    struct call *call = &request->call;
    const struct caller *caller = call->caller;

    if (caller->token && caller->token->is_revoked)
        return call_fail(call, ERROR_UNAUTHORIZED,
                         "the token was revoked; ask an admin for a new one");
    if (caller->token && !token_check_expiry(caller->token, &call->failure.error))
        return false;
    if (caller->role != ROLE_NONE)
        return true;
    const struct method *method = method_find(request->method_name);
    return (method && method->role == ROLE_NONE) ||
           call_fail(call, ERROR_UNAUTHORIZED, "this connection has no token; call auth first");
}

static bool fail_unknown_method(struct call *call, struct slice name)
{
    error_set(&call->failure.error, ERROR_UNKNOWN_METHOD,
              "unknown method \"%.*s\"; the methods are",
              SLICE_ARGS(slice_is_valid_utf8(name) ? name : slice_from_string("?")));
    for (size_t i = 0; i < METHOD_COUNT; i++)
        error_append(&call->failure.error, "%s %s", i ? "," : "", methods[i].name);
    return false;
}

static bool check_temporary_copy(struct request *request)
{
    struct call *call = &request->call;
    const struct method *method = request->method;
    const struct temporary_copy *copy = call->service->copy;

    if (method->writes)
        return call_fail(call, ERROR_STORAGE_FAILED,
                         "this daemon serves a temporary copy of %s; for %s, start one without "
                         "--read-only",
                         copy->source.path, method->name);
    /* A download continues from its snapshot. */
    if (method->ignores_ledger || method == &methods[METHOD_INDEX_backup_read] ||
        temporary_copy_is_current(copy))
        return true;
    call->service->is_copy_outdated = call->failure.is_retryable = true;
    return call_fail(call, ERROR_STORAGE_FAILED,
                     "%s has changed since this daemon copied it; reconnect, then retry",
                     copy->source.path);
}

bool request_authorize(struct request *request)
{
    struct call *call = &request->call;
    const struct method *method = request->method;

    if (!request_check_token(request))
        return false;
    if (!method)
        return fail_unknown_method(call, request->method_name);
    if (call->caller->role < method->role)
        return call_fail(call, ERROR_FORBIDDEN,
                         "%s requires the role %s, but this token has the role %s; ask an admin "
                         "for a token with that role",
                         method->name, role_names.names[method->role],
                         role_names.names[call->caller->role]);
    if (call->service->copy && !check_temporary_copy(request))
        return false;
    if (request->handler->executor == EXECUTOR_LOOP && request->wire_bytes > LOOP_REQUEST_BYTES_MAX)
        return call_fail(call, ERROR_TOO_LARGE,
                         "a %s request may have at most %s bytes; remove the large parameters",
                         method->name, format_count(LOOP_REQUEST_BYTES_MAX).text);
    return true;
}

bool request_decode(struct request *request, const msgpack_object *params)
{
    struct call *call = &request->call;

    call->job = call_allocate(call, 1, request->handler->job_size);
    return call->job && decode_record(call, &request->handler->params, params, call->job);
}

void request_run(struct request *request)
{
    const struct handler *handler = request->handler;
    struct call *call = &request->call;

    call->is_deferred = false;
    request->is_prepared = !handler->prepare || handler->prepare(call);
    if (request->is_prepared && handler->read)
        (void)call_read(call, handler->read); /* The call records a failure. */
}

bool request_needs_write(const struct request *request)
{
    return request->is_prepared && request->handler->write && !request->call.is_completed;
}

void request_encode_result(const struct request *request, msgpack_packer *packer)
{
    const struct handler *handler = request->handler;

    if (handler->encode)
        handler->encode(packer, request->call.job);
    else
        encode_record(packer, &handler->result, request->call.job);
}

static void encode_refusal_details(msgpack_packer *packer, const struct failure *failure)
{
    struct slice message = slice_from_string(failure->error.message);

    msgpack_pack_map(packer, 3);
    pack_string(packer, "id");
    pack_slice(packer, failure->refusal_id);
    pack_string(packer, "needs");
    encode_adapters(packer, failure->needs);
    pack_string(packer, "problem");
    pack_slice(packer, failure->problem_size ? slice_truncate_utf8(message, failure->problem_size)
                                             : message);
}

void request_encode_error_details(const struct request *request, msgpack_packer *packer)
{
    static const struct field details[] = {
        FIELD(struct failure, field, "field", NAME, .omit_if_absent = true),
        FIELD(struct failure, index, "index", INTEGER, .omit_if_absent = true),
        FIELD(struct failure, is_retryable, "retry", BOOL, .omit_if_absent = true),
    };
    const struct failure *failure = &request->call.failure;

    if (reason_from_error_code(failure->error.code))
        encode_refusal_details(packer, failure);
    else
        encode_record(packer, RECORD_OF(details), failure);
}
