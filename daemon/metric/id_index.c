/* id_index.c: the hash table uses linear probing. An empty slot is 0. Otherwise its upper 32 bits
 * are the low half of the hash, and its lower 32 bits are the row plus one. */
#include "daemon/metric/id_index.h"

#include <sys/random.h>

#include "daemon/base/pages.h"

/* Ids are hashed in batches, so that the cache misses on their slots overlap. */
constexpr size_t BATCH_SIZE = 256;

/* The direct-address table is used if it needs at most this many entries per id. */
constexpr size_t DIRECT_ENTRIES_PER_ID_MAX = 8;

static uint64_t hash_key[2];

bool id_index_init_hash_key(void)
{
    return getrandom(hash_key, sizeof hash_key, 0) == sizeof hash_key;
}

static inline uint64_t rotate_left(uint64_t word, int bits)
{
    return word << bits | word >> (64 - bits);
}

static inline void apply_sip_round(uint64_t v[4], uint64_t word)
{
    v[3] ^= word;
    v[0] += v[1];
    v[2] += v[3];
    v[1] = rotate_left(v[1], 13) ^ v[0];
    v[3] = rotate_left(v[3], 16) ^ v[2];
    v[0] = rotate_left(v[0], 32) + v[3];
    v[2] += v[1];
    v[1] = rotate_left(v[1], 17) ^ v[2];
    v[3] = rotate_left(v[3], 21) ^ v[0];
    v[2] = rotate_left(v[2], 32);
    v[0] ^= word;
}

/* SipHash-1-3. OpenSSL implements it, but its setup costs more than this entire function. */
static inline uint64_t compute_siphash(const void *bytes, size_t size)
{
    uint64_t v[4] = {hash_key[0] ^ 0x736f6d6570736575, hash_key[1] ^ 0x646f72616e646f6d,
                     hash_key[0] ^ 0x6c7967656e657261, hash_key[1] ^ 0x7465646279746573};
    const unsigned char *next = bytes;
    uint64_t word, final_word = (uint64_t)size << 56;

    for (; size >= sizeof word; size -= sizeof word, next += sizeof word) {
        memcpy(&word, next, sizeof word);
        apply_sip_round(v, word);
    }
    for (size_t i = 0; i < size; i++)
        final_word |= (uint64_t)next[i] << 8 * i;
    apply_sip_round(v, final_word);
    v[2] ^= 0xff;
    apply_sip_round(v, 0);
    apply_sip_round(v, 0);
    apply_sip_round(v, 0);
    return v[0] ^ v[1] ^ v[2] ^ v[3];
}

static inline size_t get_initial_position(const struct id_index *index, uint64_t hash)
{
    return (size_t)((unsigned __int128)hash * index->capacity >> 64);
}

static size_t hash_batch(const struct id_index *index, const struct ids *ids, size_t first_row,
                         uint64_t hashes[BATCH_SIZE])
{
    size_t count = ids->count - first_row < BATCH_SIZE ? ids->count - first_row : BATCH_SIZE;

    for (size_t i = 0; i < count; i++) {
        hashes[i] = ids->numbers ? compute_siphash(&ids->numbers[first_row + i], sizeof(int64_t))
                                 : compute_siphash(ids->strings[first_row + i].bytes,
                                                   ids->strings[first_row + i].size);
        __builtin_prefetch(&index->slots[get_initial_position(index, hashes[i])]);
    }
    return count;
}

/* Returns NO_ROW for an empty slot. */
static inline uint32_t get_slot_row(uint64_t slot)
{
    return (uint32_t)slot - 1;
}

static inline size_t get_next_position(const struct id_index *index, size_t position)
{
    return position + 1 == index->capacity ? 0 : position + 1;
}

/* The first slot at or after `position` that is empty or has this hash. */
static inline size_t scan_slots(const struct id_index *index, uint64_t hash, size_t position)
{
    while (index->slots[position] && index->slots[position] >> 32 != (uint32_t)hash)
        position = get_next_position(index, position);
    return position;
}

/* The slot that contains the id at `row` of `ids`, or the empty slot at which to insert it. */
static inline uint64_t *find_slot(const struct id_index *index, uint64_t hash,
                                  const struct ids *ids, size_t row)
{
    for (size_t position = get_initial_position(index, hash);;
         position = get_next_position(index, position)) {
        position = scan_slots(index, hash, position);
        uint64_t *slot = &index->slots[position];
        if (!*slot || id_compare(index->ids, get_slot_row(*slot), ids, row) == 0)
            return slot;
    }
}

static void record_duplicate(struct id_index *index, size_t row, uint32_t original_row)
{
    if (index->duplicate.row == NO_ROW)
        index->duplicate = (struct duplicate_id){(uint32_t)row, original_row};
}

static bool build_hash_table(struct id_index *index)
{
    const struct ids *ids = index->ids;
    uint64_t hashes[BATCH_SIZE];

    index->capacity = ids->count + ids->count / 2 + 1;
    index->slots = pages_allocate(index->capacity * sizeof *index->slots);
    if (!index->slots)
        return false;
    memset(index->slots, 0, index->capacity * sizeof *index->slots);
    for (size_t row = 0; row < ids->count;) {
        size_t count = hash_batch(index, ids, row, hashes);
        for (size_t i = 0; i < count; i++, row++) {
            uint64_t *slot = find_slot(index, hashes[i], ids, row);
            if (*slot)
                record_duplicate(index, row, get_slot_row(*slot));
            else
                *slot = hashes[i] << 32 | (row + 1);
        }
    }
    return true;
}

/* An id below `min_id` wraps around to an offset past the end of the table. */
static inline uint64_t get_direct_offset(const struct id_index *index, int64_t id)
{
    return (uint64_t)id - (uint64_t)index->min_id;
}

static bool build_direct_table(struct id_index *index, size_t capacity)
{
    index->capacity = capacity;
    index->rows = pages_allocate(capacity * sizeof *index->rows);
    if (!index->rows)
        return false;
    memset(index->rows, 0xff, capacity * sizeof *index->rows); /* NO_ROW. */
    for (size_t row = 0; row < index->ids->count; row++) {
        uint32_t *entry = &index->rows[get_direct_offset(index, index->ids->numbers[row])];
        if (*entry == NO_ROW)
            *entry = (uint32_t)row;
        else
            record_duplicate(index, row, *entry);
    }
    return true;
}

bool id_index_build(struct id_index *index, const struct ids *ids)
{
    int64_t min_id = INT64_MAX, max_id = INT64_MIN;

    for (size_t row = 0; ids->numbers && row < ids->count; row++) {
        min_id = ids->numbers[row] < min_id ? ids->numbers[row] : min_id;
        max_id = ids->numbers[row] > max_id ? ids->numbers[row] : max_id;
    }
    *index = (struct id_index){.ids = ids, .min_id = min_id, .duplicate.row = NO_ROW};
    if (ids->count >= NO_ROW)
        return false;
    uint64_t range = get_direct_offset(index, max_id);
    return ids->numbers && range < DIRECT_ENTRIES_PER_ID_MAX * ids->count
               ? build_direct_table(index, range + 1)
               : build_hash_table(index);
}

/* Prefetches the ids that find_slot will compare, so that their cache misses overlap too. */
static void prefetch_candidates(const struct id_index *index, const uint64_t *hashes, size_t count)
{
    const struct ids *ids = index->ids;
    uint32_t rows[BATCH_SIZE];
    size_t found_count = 0;

    for (size_t i = 0; i < count; i++) {
        rows[found_count] = get_slot_row(
            index->slots[scan_slots(index, hashes[i], get_initial_position(index, hashes[i]))]);
        found_count += rows[found_count] != NO_ROW;
    }
    for (size_t i = 0; i < found_count; i++)
        __builtin_prefetch(ids->numbers ? (const void *)&ids->numbers[rows[i]]
                                        : ids->strings[rows[i]].bytes);
}

static void find_hashed_rows(const struct id_index *index, const struct ids *keys, uint32_t *rows)
{
    uint64_t hashes[BATCH_SIZE];

    for (size_t row = 0; row < keys->count;) {
        size_t count = hash_batch(index, keys, row, hashes);
        prefetch_candidates(index, hashes, count);
        for (size_t i = 0; i < count; i++, row++)
            rows[row] = get_slot_row(*find_slot(index, hashes[i], keys, row));
    }
}

void id_index_find_rows(const struct id_index *index, const struct ids *keys, uint32_t *rows)
{
    if (index->slots) {
        find_hashed_rows(index, keys, rows);
        return;
    }
    for (size_t row = 0; row < keys->count; row++) {
        uint64_t position = get_direct_offset(index, keys->numbers[row]);
        rows[row] = position < index->capacity ? index->rows[position] : NO_ROW;
    }
}

void id_index_free(struct id_index *index)
{
    pages_free(index->slots, index->capacity * sizeof *index->slots);
    pages_free(index->rows, index->capacity * sizeof *index->rows);
}
