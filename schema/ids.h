/* ids.h: observation ids, one per row, all integers or all strings. */
#ifndef SCHEMA_IDS_H
#define SCHEMA_IDS_H

#include "schema/error.h"
#include "schema/wire.h"

/* At most one of `numbers` and `strings` is set; if neither is, the ids are absent. Both are
 * borrowed. */
struct ids {
    size_t count;
    const int64_t *numbers;
    const struct slice *strings;
};

static inline bool ids_are_present(const struct ids *ids)
{
    return ids->numbers || ids->strings;
}

/* Decodes a list or a one-dimensional typed array of integers or strings. The result borrows from
 * `object` and `zone`. Fails with bad_request or too_large. */
[[nodiscard]] bool ids_decode(const msgpack_object *object, msgpack_zone *zone, struct ids *ids,
                              struct error *error);

/* Encodes a list, each item in its shortest form. `ids_sha256` is the digest of these bytes. */
void ids_encode(msgpack_packer *packer, const struct ids *ids);

/* Converts the integers of one list to decimal strings in `zone`, if the other list has strings. */
[[nodiscard]] bool ids_unify_types(struct ids *a, struct ids *b, msgpack_zone *zone,
                                   struct error *error);

/* Returns the first index at which two lists of one type differ, or else the smaller count. */
size_t ids_find_difference(const struct ids *a, const struct ids *b);

/* Whether the ids are 0, 1, 2, ..., as integers or as decimal strings. */
bool ids_are_row_counter(const struct ids *ids);

#endif
