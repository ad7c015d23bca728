/* digest.h: SHA-256 digests, one-shot or incremental. No function allocates or fails. */
#ifndef SCHEMA_DIGEST_H
#define SCHEMA_DIGEST_H

#include <openssl/sha.h>

#include "schema/format.h"

constexpr int DIGEST_BYTES = SHA256_DIGEST_LENGTH;

struct digest {
    bool is_known;
    uint8_t bytes[DIGEST_BYTES];
};

struct hasher {
    SHA256_CTX state;
};

void hasher_init(struct hasher *hasher);
void hasher_update(struct hasher *hasher, const void *bytes, size_t size);
struct digest hasher_finish(struct hasher *hasher);

struct digest compute_sha256(const void *bytes, size_t size);

/* Two unknown digests compare equal. */
static inline bool digest_equals(const struct digest *a, const struct digest *b)
{
    return a->is_known == b->is_known &&
           (!a->is_known || memcmp(a->bytes, b->bytes, DIGEST_BYTES) == 0);
}

/* Returns an absent slice for an unknown digest. */
static inline struct slice digest_get_bytes(const struct digest *digest)
{
    return (struct slice){digest->is_known ? (const char *)digest->bytes : nullptr, DIGEST_BYTES};
}

static inline struct short_string format_digest(const struct digest *digest)
{
    return format_hex(digest->bytes, DIGEST_BYTES);
}

#endif
