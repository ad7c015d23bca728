/* auth, token.add, token.revoke and token.list: authenticate a connection, and manage the tokens.
 * The `finish` steps update the in-memory list, which belongs to the event loop thread. */
#include <openssl/rand.h>
#include <stdio.h>

#include "daemon/base/log.h"
#include "daemon/methods/handler.h"
#include "daemon/methods/records.h"
#include "daemon/service/tokens.h"
#include "schema/timestamp.h"

#define ROLE_ENUM ENUM, .enum_names = &role_names

struct token_job {
    struct token token;
    struct slice secret, expires;
};

/* auth */

static bool authenticate_caller(struct call *call)
{
    struct token_job *job = call->job;
    const struct token *token =
        tokens_find_by_secret(call->service->tokens, slice_trim(job->secret));

    if (!token)
        return call_fail(
            call, ERROR_UNAUTHORIZED,
            "the token is invalid or revoked; ask an admin to run `pairscore token add`");
    if (!token_check_expiry(token, &call->failure.error))
        return false;
    call->caller->token = token;
    call->caller->name = token->identity;
    call->caller->role = token->role;
    job->token = *token;
    return true;
}

static const struct field auth_params[] = {
    FIELD(struct token_job, secret, "token", BYTES, .is_required = true),
};

static const struct field auth_result[] = {
    FIELD(struct token_job, token.name, "name", NAME),
    FIELD(struct token_job, token.role, "role", ROLE_ENUM),
};

const struct handler auth_handler = {
    .job_size = sizeof(struct token_job),
    .params = {FIELDS(auth_params)},
    .result = {FIELDS(auth_result)},
    .executor = EXECUTOR_LOOP,
    .prepare = authenticate_caller,
};

/* token.add */

constexpr int SECRET_RANDOM_BYTES = 32;

static bool generate_secret(struct call *call, struct slice *secret)
{
    unsigned char random[SECRET_RANDOM_BYTES];
    char text[sizeof "ps_" + 2 * sizeof random];

    if (RAND_bytes(random, sizeof random) != 1)
        return call_fail(call, ERROR_INTERNAL, "cannot generate a token: RAND_bytes failed");
    snprintf(text, sizeof text, "ps_%.*s", 2 * SECRET_RANDOM_BYTES,
             format_hex(random, sizeof random).text);
    *secret = slice_from_string(text);
    return call_copy_string(call, secret);
}

static bool parse_expiry(struct call *call)
{
    struct token_job *job = call->job;
    struct time_range range;
    struct error cause;
    int64_t now = timestamp_get_current(), duration;

    if (!job->expires.bytes)
        return true;
    if (duration_parse(job->expires, &duration))
        range.last = now + duration;
    else if (!timestamp_parse(job->expires, &range, &cause))
        return call_reject(call, "expires",
                           "expires is not a duration of at most 100 years, such as 90s, 15m, "
                           "12h, 30d or 2w, and %s",
                           cause.message);
    job->token.expires_at = KNOWN_INTEGER(range.last);
    return range.last > now || call_reject(call, "expires", "expires must be in the future, got %s",
                                           format_timestamp(range.last).text);
}

static bool append_token(struct call *call)
{
    struct token_job *job = call->job;
    struct entry existing;

    if (ledger_find_by_name(call->transaction, ENTRY_TOKEN, job->token.name, call->zone, &existing))
        return call_fail(call, ERROR_CONFLICT,
                         "token name \"%.*s\" already exists, and cannot be reused because "
                         "evidence refers to it; use another name",
                         SLICE_ARGS(job->token.name));
    if (!generate_secret(call, &job->secret))
        return false;
    job->token.digest = compute_sha256(job->secret.bytes, job->secret.size);

    struct entry entry = {
        .kind = ENTRY_TOKEN,
        .created_by = call->caller->name,
        .name = job->token.name,
        .note = slice_from_string(role_names.names[job->token.role]),
        .fingerprint = job->token.digest,
        .expires_at = job->token.expires_at,
    };
    ledger_append_or_fail(call->transaction, &entry);
    job->token.seq = entry.seq;
    return true;
}

static bool activate_token(struct call *call)
{
    struct token_job *job = call->job;

    if (call_has_failed(call))
        return false;
    log_event("%.*s added the %s token %.*s", SLICE_ARGS(call->caller->name),
              role_names.names[job->token.role], SLICE_ARGS(job->token.name));
    return tokens_add(&call->service->tokens, &job->token, &call->failure.error);
}

static const struct field add_params[] = {
    FIELD(struct token_job, token.name, "name", NAME, .is_required = true),
    FIELD(struct token_job, token.role, "role", ROLE_ENUM, .is_required = true),
    FIELD(struct token_job, expires, "expires", NAME),
};

static const struct field add_result[] = {
    FIELD(struct token_job, token.name, "name", NAME),
    FIELD(struct token_job, token.role, "role", ROLE_ENUM),
    FIELD(struct token_job, secret, "token", NAME),
    FIELD(struct token_job, token.expires_at, "expires_at", TIME),
};

const struct handler token_add_handler = {
    .job_size = sizeof(struct token_job),
    .params = {FIELDS(add_params)},
    .result = {FIELDS(add_result)},
    .executor = EXECUTOR_COMPUTE,
    .prepare = parse_expiry,
    .write = append_token,
    .finish = activate_token,
};

/* token.revoke */

static bool append_revocation(struct call *call)
{
    struct token_job *job = call->job;
    struct entry revocation = {
        .kind = ENTRY_TOKEN, .created_by = call->caller->name, .name = job->token.name};
    struct entry latest;

    if (!ledger_find_by_name(call->transaction, ENTRY_TOKEN, job->token.name, call->zone, &latest))
        return call_fail(call, ERROR_NOT_FOUND,
                         "no token is named \"%.*s\"; see `pairscore token list`",
                         SLICE_ARGS(job->token.name));
    if (latest.fingerprint.is_known)
        ledger_append_or_fail(call->transaction, &revocation);
    job->token.is_revoked = true;
    return true;
}

/* Also applies after a failed commit, so that a leaked token can be disabled on a full disk. */
static bool deactivate_token(struct call *call)
{
    struct token_job *job = call->job;

    if (tokens_revoke(call->service->tokens, job->token.name))
        log_event("%.*s revoked the token %.*s", SLICE_ARGS(call->caller->name),
                  SLICE_ARGS(job->token.name));
    return true;
}

static const struct field revoke_params[] = {
    FIELD(struct token_job, token.name, "name", NAME, .is_required = true),
};

static const struct field revoke_result[] = {
    FIELD(struct token_job, token.name, "name", NAME),
    FIELD(struct token_job, token.is_revoked, "revoked", BOOL),
};

const struct handler token_revoke_handler = {
    .job_size = sizeof(struct token_job),
    .params = {FIELDS(revoke_params)},
    .result = {FIELDS(revoke_result)},
    .executor = EXECUTOR_COMPUTE,
    .write = append_revocation,
    .finish = deactivate_token,
};

/* token.list */

struct list_job {
    struct list tokens; /* Of struct token. */
};

static bool list_tokens(struct call *call)
{
    struct list_job *job = call->job;

    for (struct token token = {}; token_read_next(call->transaction, call->zone, &token);) {
        struct token *item = call_append_item(call, &job->tokens, sizeof *item);
        if (!item)
            return false;
        *item = token;
    }
    return true;
}

static void encode_expired(msgpack_packer *packer, const void *token)
{
    pack_bool(packer, token_is_expired(token));
}

static const struct field token_fields[] = {
    FIELD(struct token, name, "name", NAME),
    FIELD(struct token, role, "role", ROLE_ENUM),
    FIELD(struct token, is_revoked, "revoked", BOOL),
    COMPUTED("expired", CUSTOM, .encode = encode_expired),
    FIELD(struct token, expires_at, "expires_at", TIME),
    FIELD(struct token, created_at, "created_at", TIME),
    FIELD(struct token, created_by, "created_by", NAME),
};

static const struct field list_result[] = {
    FIELD(struct list_job, tokens, "tokens", RECORD_LIST(struct token, token_fields)),
};

const struct handler token_list_handler = {
    .job_size = sizeof(struct list_job),
    .result = {FIELDS(list_result)},
    .executor = EXECUTOR_QUERY,
    .read = list_tokens,
};
