/* decompression_limit.h: bounds the temporary space that a small compressed file can consume.
 *
 * The limit applies to each gzip or zstd file, compressed .npz member and Parquet selection. It is
 * $PAIRSCORE_MAX_DECOMPRESSED bytes, or 4 GiB if that is not set. */
#ifndef CLIENT_FORMATS_DECOMPRESSION_LIMIT_H
#define CLIENT_FORMATS_DECOMPRESSION_LIMIT_H

#include "schema/error.h"

/* Fails if `size` bytes exceed the limit, or if the variable is not a decimal integer. */
[[nodiscard]] bool check_decompressed_size(uint64_t size, struct error *error);

#endif
