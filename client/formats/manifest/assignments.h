/* assignments.h: parses manifest fields from FIELD=VALUE command-line arguments. */
#ifndef CLIENT_FORMATS_MANIFEST_ASSIGNMENTS_H
#define CLIENT_FORMATS_MANIFEST_ASSIGNMENTS_H

#include "schema/error.h"
#include "schema/wire.h"

/* Packs the `set` map of `artifact.amend`. Each VALUE is parsed like a cell of a CSV manifest. An
 * empty VALUE is packed as nil, which removes the fact. Paths are relative to the working
 * directory. The bytes are freed before the function returns, so `packer` must copy them. */
[[nodiscard]] bool manifest_pack_assignments(msgpack_packer *packer, const char *const *assignments,
                                             size_t count, struct error *error);

#endif
