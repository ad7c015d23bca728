#include "client/cli/support/duplicate_ids.h"

#include <stdlib.h>

#include "client/cli/support/allocation.h"
#include "client/cli/support/output.h"
#include "schema/digest.h"

struct row_fingerprint {
    unsigned char id_hash[16], content_hash[8]; /* Truncated SHA-256. */
    size_t line;
};

[[noreturn]] static void die_with_io_error(void)
{
    die(EXIT_FAULT, "cannot use a temporary file in " P_tmpdir ": %m");
}

void duplicate_ids_add_row(struct duplicate_ids *ids, const struct manifest_row *row)
{
    struct row_fingerprint fingerprint = {.line = row->line};
    msgpack_unpacked map;

    msgpack_unpacked_init(&map);
    msgpack_unpack_next(&map, row->map.bytes, row->map.size, nullptr);
    struct slice id = wire_get_slice(wire_find_member(&map.data, "id"));
    msgpack_unpacked_destroy(&map);
    if (!id.bytes)
        return; /* The daemon rejects a row without an id. */
    memcpy(fingerprint.id_hash, compute_sha256(id.bytes, id.size).bytes,
           sizeof fingerprint.id_hash);
    memcpy(fingerprint.content_hash, compute_sha256(row->map.bytes, row->map.size).bytes,
           sizeof fingerprint.content_hash);

    FILE **partition = &ids->partitions[fingerprint.id_hash[0] % COUNT_OF(ids->partitions)];
    if (!*partition)
        *partition = tmpfile();
    if (!*partition || fwrite(&fingerprint, sizeof fingerprint, 1, *partition) != 1)
        die_with_io_error();
}

static int compare_fingerprints(const void *left, const void *right)
{
    const struct row_fingerprint *a = left, *b = right;
    int order = memcmp(a->id_hash, b->id_hash, sizeof a->id_hash);

    return order ? order : (a->line > b->line) - (a->line < b->line);
}

/* Updates the line numbers if `partition` has a conflict before `*later_line`, and closes it. */
static void search_partition(FILE *partition, size_t *earlier_line, size_t *later_line)
{
    size_t count = (size_t)ftell(partition) / sizeof(struct row_fingerprint);
    struct row_fingerprint *fingerprints = check_allocation(calloc(count, sizeof *fingerprints));

    if (fseek(partition, 0, SEEK_SET) != 0 ||
        fread(fingerprints, sizeof *fingerprints, count, partition) != count)
        die_with_io_error();
    qsort(fingerprints, count, sizeof *fingerprints, compare_fingerprints);
    for (size_t i = 1; i < count; i++) {
        const struct row_fingerprint *a = &fingerprints[i - 1], *b = &fingerprints[i];
        if (memcmp(a->id_hash, b->id_hash, sizeof a->id_hash) == 0 &&
            memcmp(a->content_hash, b->content_hash, sizeof a->content_hash) != 0 &&
            b->line < *later_line) {
            *earlier_line = a->line;
            *later_line = b->line;
        }
    }
    free(fingerprints);
    fclose(partition);
}

bool duplicate_ids_find_conflict(struct duplicate_ids *ids, size_t *earlier_line,
                                 size_t *later_line)
{
    *later_line = SIZE_MAX;
    for (size_t i = 0; i < COUNT_OF(ids->partitions); i++)
        if (ids->partitions[i])
            search_partition(ids->partitions[i], earlier_line, later_line);
    return *later_line != SIZE_MAX;
}
