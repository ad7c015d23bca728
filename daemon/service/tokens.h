/* tokens.h: the access tokens for network connections. The ledger stores only the digest of each
 * secret.
 *
 * The tokens_* functions maintain an in-memory linked list of them, on the event loop thread only.
 * No token is removed before tokens_free, so a caller can hold a pointer to its token. */
#ifndef DAEMON_SERVICE_TOKENS_H
#define DAEMON_SERVICE_TOKENS_H

#include "daemon/ledger/entries.h"
#include "schema/method.h"

/* No user name contains a colon, so this distinguishes a token from a local user in `created_by`.
 */
#define TOKEN_IDENTITY_PREFIX "token:"

struct token {
    struct token *next;
    int64_t seq; /* Of the entry that created it. */
    struct slice name;
    enum role role;
    struct digest digest; /* The SHA-256 of the secret. */
    struct optional_integer created_at, expires_at;
    struct slice created_by;
    bool is_revoked;

    /* Set only in the in-memory list. */
    struct slice identity;    /* The prefixed name. */
    bool has_local_user_name; /* A local user is known to have the same name. */
};

bool token_is_expired(const struct token *token);

/* Fails with unauthorized if the token is expired. */
[[nodiscard]] bool token_check_expiry(const struct token *token, struct error *error);

/* Whether `token` created `entry`, an ENTRY_ARRAY. Thread-safe. */
bool token_created_array(const struct token *token, const struct entry *entry);

/* Replaces `*token` with the ledger's next token in name order; start with {}. Returns false after
 * the last one. */
[[nodiscard]] bool token_read_next(struct transaction *transaction, msgpack_zone *zone,
                                   struct token *token);

/* Adds every token in the ledger. Fails if out of memory. */
[[nodiscard]] bool tokens_load(struct token **tokens, struct transaction *transaction,
                               struct error *error);

/* Adds a copy of `token`, without its `created_by`. Fails if out of memory. */
[[nodiscard]] bool tokens_add(struct token **tokens, const struct token *token,
                              struct error *error);

/* Returns nullptr if `secret` is unknown or its token is revoked. */
const struct token *tokens_find_by_secret(const struct token *tokens, struct slice secret);

/* Returns false if `name` is unknown or already revoked. */
bool tokens_revoke(struct token *tokens, struct slice name);

void tokens_free(struct token *tokens);

#endif
