/* import_row.h: encodes the values of one manifest row as a MessagePack map for `artifact.import`
 * or `artifact.amend`. One struct import_row is reused for successive rows. */
#ifndef CLIENT_FORMATS_MANIFEST_IMPORT_ROW_H
#define CLIENT_FORMATS_MANIFEST_IMPORT_ROW_H

#include <jansson.h>

#include "client/formats/manifest/key.h"
#include "client/formats/pairing.h"

/* The members of a MessagePack map whose size is not yet known. */
struct map_builder {
    msgpack_sbuffer buffer;
    msgpack_packer packer;
    size_t member_count;
    bool is_out_of_memory;
};

struct import_row {
    /* Options. */
    const char *base_directory; /* Of relative paths; nullptr for the working directory. */
    char decimal_mark;
    bool trust_by_default; /* Adds trusted=true to a row with a target and no `trusted`. */
    bool is_version_unconfirmed_by_default; /* Likewise adds version_confirmed=false. */
    bool is_amendment; /* No key is required, and an empty value is nil instead of omitted. */

    /* Private, and initially zero. */
    msgpack_zone *zone;
    struct map_builder members, labels;
    uint64_t present_keys; /* One bit for each key_id. */
    struct pairing pairing;
    bool is_multi_output;
};

/* Starts a new row, and frees the previous one. */
[[nodiscard]] bool import_row_begin(struct import_row *row, struct error *error);

/* Each adds one value, which it copies. Error messages do not include the key. */
[[nodiscard]] bool import_row_add_text(struct import_row *row, struct manifest_key key,
                                       struct slice text, struct error *error);
[[nodiscard]] bool import_row_add_json(struct import_row *row, struct manifest_key key,
                                       json_t *value, struct error *error);

bool import_row_has_score(const struct import_row *row);

/* Reads the files that the row references, and sets *map, which is valid until the next
 * import_row_begin or import_row_close. */
[[nodiscard]] bool import_row_finish(struct import_row *row, struct slice *map,
                                     struct error *error);

void import_row_close(struct import_row *row);

#endif
