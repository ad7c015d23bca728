#include "client/formats/manifest/assignments.h"

#include "client/formats/manifest/import_row.h"

static bool add_assignment(struct import_row *row, const char *assignment, struct error *error)
{
    struct slice name = {assignment, strcspn(assignment, "=")};
    struct manifest_key key;

    if (!assignment[name.size])
        return fail(error, ERROR_BAD_REQUEST,
                    "\"%.*s\" has no value; write FIELD=VALUE, or FIELD= to remove a fact",
                    SLICE_ARGS(name));
    if (!manifest_key_parse(name, false, &key, error))
        return false;
    if (import_row_add_text(row, key, slice_from_string(assignment + name.size + 1), error))
        return true;
    error_prefix(error, "%.*s", SLICE_ARGS(name));
    return false;
}

bool manifest_pack_assignments(msgpack_packer *packer, const char *const *assignments, size_t count,
                               struct error *error)
{
    struct import_row row = {.decimal_mark = '.', .is_amendment = true};
    bool ok = import_row_begin(&row, error);
    struct slice map;

    for (size_t i = 0; ok && i < count; i++)
        ok = add_assignment(&row, assignments[i], error);
    ok = ok && import_row_finish(&row, &map, error);
    if (ok)
        packer->callback(packer->data, map.bytes, map.size);
    import_row_close(&row);
    return ok;
}
