/* Unlike EVP, the SHA256_* functions neither allocate nor fail, and each request computes three
 * hashes. */
#define OPENSSL_SUPPRESS_DEPRECATED

#include "schema/digest.h"

void hasher_init(struct hasher *hasher)
{
    SHA256_Init(&hasher->state);
}

void hasher_update(struct hasher *hasher, const void *bytes, size_t size)
{
    SHA256_Update(&hasher->state, bytes, size);
}

struct digest hasher_finish(struct hasher *hasher)
{
    struct digest digest = {.is_known = true};

    SHA256_Final(digest.bytes, &hasher->state);
    return digest;
}

struct digest compute_sha256(const void *bytes, size_t size)
{
    struct hasher hasher;

    hasher_init(&hasher);
    hasher_update(&hasher, bytes, size);
    return hasher_finish(&hasher);
}
