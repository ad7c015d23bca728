/* values.h: retained array bytes, stored once per digest as chunks in the `pieces` table.
 *
 * Storing and erasing values append entries, so the chain determines which values are stored. If
 * their chunks are missing or modified, they are damaged. */
#ifndef DAEMON_LEDGER_VALUES_H
#define DAEMON_LEDGER_VALUES_H

#include "daemon/ledger/entries.h"

/* Returns the number of bytes stored under `digest`, or -1 if the values are not stored. */
int64_t values_get_size(struct transaction *transaction, const struct digest *digest);

constexpr size_t LARGE_VALUES_BYTES = 4 << 20; /* Larger values would stall the writer. */

/* If the values are already stored, repairs any damage instead. Large values are not checked here,
 * but by ledger_upload_values. */
void values_store(struct transaction *transaction, const struct digest *digest, struct slice bytes,
                  struct slice created_by);

/* Copies the values into `bytes`, unless it is nullptr; `size` is from values_get_size. Returns
 * false if they are damaged, which does not fail the transaction. */
[[nodiscard]] bool values_load(struct transaction *transaction, const struct digest *digest,
                               char *bytes, size_t size);

/* Returns whether the stored bytes match `size` and `digest`. */
[[nodiscard]] bool values_verify(struct transaction *transaction, const struct digest *digest,
                                 size_t size);

/* Erases the chunks of the values, or of an incomplete upload, and returns whether there were any.
 * In either case, the job succeeds only if no erased bytes remain in the database file or its WAL.
 */
[[nodiscard]] bool values_erase_chunks(struct transaction *transaction,
                                       const struct digest *digest);

/* Appends the ENTRY_DROP that must accompany an erasure. */
void values_record_drop(struct transaction *transaction, const struct digest *digest,
                        struct slice created_by, struct slice note);

/* Whether the values were erased at any time after the entry `seq`. */
bool values_were_erased_since(struct transaction *transaction, const struct digest *digest,
                              int64_t seq);

/* The rest is private to ledger/. */

constexpr size_t CHUNK_BYTES = 1 << 20; /* SQLite copies an entire blob, so blobs are small. */

/* Writes one chunk of `bytes`, unless it exists. Returns whether more chunks follow. */
[[nodiscard]] bool values_write_chunk(struct transaction *transaction, const struct digest *digest,
                                      struct slice bytes, size_t chunk_index);

/* Replaces the chunks of stored values with `bytes`. Does nothing if they are not stored. */
void values_repair(struct transaction *transaction, const struct digest *digest, struct slice bytes,
                   struct slice created_by);

/* Appends `entry` with `digest`, in hexadecimal, as its name. */
void values_append_entry(struct transaction *transaction, const struct digest *digest,
                         struct entry entry);

/* Parses the name of such an entry. The result is unknown if `name` is invalid. */
struct digest values_parse_digest(struct slice name);

#endif
