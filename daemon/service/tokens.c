#include "daemon/service/tokens.h"

#include <pwd.h>

#include "daemon/base/role.h"
#include "schema/timestamp.h"

bool token_is_expired(const struct token *token)
{
    return token->expires_at.is_known && timestamp_get_current() > token->expires_at.value;
}

bool token_check_expiry(const struct token *token, struct error *error)
{
    return !token_is_expired(token) ||
           fail(error, ERROR_UNAUTHORIZED, "the token expired at %s; ask an admin for a new one",
                format_timestamp(token->expires_at.value).text);
}

bool token_created_array(const struct token *token, const struct entry *entry)
{
    if (entry->runtime.bytes)
        return slice_equals(entry->created_by, token->identity);
    /* A format 1 array has no runtime, and its creator has no prefix. */
    return slice_equals(entry->created_by, token->name) && token->seq < entry->seq &&
           !token->has_local_user_name;
}

bool token_read_next(struct transaction *transaction, msgpack_zone *zone, struct token *token)
{
    struct entry entry, creation;

    if (!ledger_find_next_name(transaction, ENTRY_TOKEN, token->name, zone, &entry))
        return false;
    bool is_revoked = !entry.fingerprint.is_known;
    if (is_revoked) { /* A revocation has only the name. */
        ledger_set_snapshot_seq(transaction, entry.seq - 1);
        if (ledger_find_by_name(transaction, ENTRY_TOKEN, entry.name, zone, &creation))
            entry = creation;
        ledger_set_snapshot_seq(transaction, INT64_MAX);
    }
    int role = slice_find_index(entry.note, role_names.names, role_names.count);
    *token = (struct token){
        .seq = entry.seq,
        .name = entry.name,
        .role = role < 0 ? ROLE_NONE : (enum role)role,
        .digest = entry.fingerprint,
        .is_revoked = is_revoked,
        .created_at = entry.created_at,
        .expires_at = entry.expires_at,
        .created_by = entry.created_by,
    };
    return true;
}

/* The result is valid for the name of a token that is not an admin, and so has created no token. */
static bool is_local_user_name(struct transaction *transaction, struct slice name)
{
    char user_name[NAME_BYTES_MAX + 1];

    return ledger_has_creator(transaction, ENTRY_TOKEN, name) ||
           (slice_copy_to_buffer(name, user_name, sizeof user_name) && getpwnam(user_name));
}

bool tokens_load(struct token **tokens, struct transaction *transaction, struct error *error)
{
    msgpack_zone *scratch = ledger_reset_scratch_zone(transaction);

    for (struct token token = {}; token_read_next(transaction, scratch, &token);) {
        token.has_local_user_name = token.role == ROLE_SCORE && !token.is_revoked &&
                                    is_local_user_name(transaction, token.name);
        if (!tokens_add(tokens, &token, error))
            return false;
    }
    return true;
}

bool tokens_add(struct token **tokens, const struct token *token, struct error *error)
{
    size_t identity_size = strlen(TOKEN_IDENTITY_PREFIX) + token->name.size;
    struct token *copy = malloc(sizeof *copy + identity_size + 1);

    if (!copy)
        return fail_out_of_memory(error);
    char *identity = (char *)(copy + 1), *name = stpcpy(identity, TOKEN_IDENTITY_PREFIX);
    *copy = *token;
    copy->next = *tokens;
    copy->name.bytes = memcpy(name, token->name.bytes, token->name.size);
    copy->identity = (struct slice){identity, identity_size};
    copy->created_by = (struct slice){};
    *tokens = copy;
    return true;
}

const struct token *tokens_find_by_secret(const struct token *tokens, struct slice secret)
{
    struct digest digest = compute_sha256(secret.bytes, secret.size);

    /* The comparison need not be constant-time: a digest does not reveal its secret. */
    for (const struct token *token = tokens; token; token = token->next)
        if (!token->is_revoked && digest_equals(&token->digest, &digest))
            return token;
    return nullptr;
}

bool tokens_revoke(struct token *tokens, struct slice name)
{
    for (struct token *token = tokens; token; token = token->next)
        if (!token->is_revoked && slice_equals(token->name, name)) {
            token->is_revoked = true;
            return true;
        }
    return false;
}

void tokens_free(struct token *tokens)
{
    for (struct token *token = tokens, *next; token; token = next) {
        next = token->next;
        free(token);
    }
}
