/* id_index.h: maps observation ids to rows.
 *
 * Dense integers, such as the row numbers of a shuffled frame, use a direct-address table of up to
 * 32 bytes per id. Other ids use a hash table of 12 bytes per id, with a secret hash key to prevent
 * hash flooding. */
#ifndef DAEMON_METRIC_ID_INDEX_H
#define DAEMON_METRIC_ID_INDEX_H

#include "schema/ids.h"

constexpr uint32_t NO_ROW = UINT32_MAX;

struct duplicate_id {
    uint32_t row;          /* The first row that has an earlier row's id, or NO_ROW. */
    uint32_t original_row; /* That earlier row. */
};

struct id_index {
    const struct ids *ids;
    uint64_t *slots; /* The hash table, or nullptr. */
    uint32_t *rows;  /* The direct-address table, indexed by id - min_id, or nullptr. */
    int64_t min_id;
    size_t capacity;
    struct duplicate_id duplicate;
};

/* Generates the hash key. Call it before other threads start. */
[[nodiscard]] bool id_index_init_hash_key(void);

/* Borrows `ids`. Fails, with nothing to free, if memory allocation fails or there are too many ids
 * for 32-bit rows. */
[[nodiscard]] bool id_index_build(struct id_index *index, const struct ids *ids);

/* Stores each key's first row, or NO_ROW. `keys` must have the same type as the indexed ids. */
void id_index_find_rows(const struct id_index *index, const struct ids *keys, uint32_t *rows);

void id_index_free(struct id_index *index);

/* Orders two ids of the same type: integers by value, strings by length and then by bytes. */
static inline int id_compare(const struct ids *a, size_t i, const struct ids *b, size_t j)
{
    if (a->numbers)
        return (a->numbers[i] > b->numbers[j]) - (a->numbers[i] < b->numbers[j]);
    if (a->strings[i].size != b->strings[j].size)
        return a->strings[i].size > b->strings[j].size ? 1 : -1;
    return memcmp(a->strings[i].bytes, b->strings[j].bytes, a->strings[i].size);
}

#endif
