/* digest_filter.h: `list --sha256` and `list --input`, which select the scores that used an array.
 *
 * A merged score records only the digests of its parts. So the request also includes the digest of
 * a large array's first batch, and the client checks the remaining batches of each match. */
#ifndef CLIENT_CLI_SUPPORT_DIGEST_FILTER_H
#define CLIENT_CLI_SUPPORT_DIGEST_FILTER_H

#include "client/cli/support/invocation.h"
#include "client/lib/pairscore.h"

struct digest_filter {
    struct array_digests *arrays;
    size_t array_count;
};

/* Reads and hashes the inputs that the options name. Exits on failure. */
void digest_filter_init(struct digest_filter *filter, struct invocation *invocation);

/* Puts the `sha256` parameter of `artifact.list`, unless the filter is empty. */
void digest_filter_put(struct pairscore_request *request, const struct digest_filter *filter);

/* Returns false for an artifact that matches an array's first batch but not the complete array. */
bool digest_filter_accepts(const struct digest_filter *filter,
                           const struct pairscore_value *artifact);

void digest_filter_free(struct digest_filter *filter);

#endif
