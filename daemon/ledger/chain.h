/* chain.h: the hash chain that links each entry to its predecessor. */
#ifndef DAEMON_LEDGER_CHAIN_H
#define DAEMON_LEDGER_CHAIN_H

#include "schema/digest.h"

struct cell;

/* The last entry of the chain. It is {} for an empty ledger. */
struct chain_head {
    int64_t seq;
    struct digest hash;
    int64_t created_at;
};

/* Returns the hash of the entry whose COLUMN_COUNT columns are `cells`. Private to ledger/.
 *
 * The hash is the SHA-256 of `previous` (zeros for the first entry) followed, for each non-NULL
 * column except the hash itself, by one byte for the column index, one byte for the SQLite type,
 * and either an eight-byte number or a four-byte length and the bytes, all little-endian. */
struct digest chain_hash_entry(const struct digest *previous, const struct cell *cells);

#endif
