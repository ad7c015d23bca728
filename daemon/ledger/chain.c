#include "daemon/ledger/chain.h"

#include "daemon/ledger/cell.h"

constexpr size_t CELL_HEADER_BYTES = 2 + sizeof(uint32_t); /* Column index, type and length. */
constexpr size_t BUFFERED_VALUE_BYTES_MAX = 64;

struct digest chain_hash_entry(const struct digest *previous, const struct cell *cells)
{
    /* Short values are buffered, because a call into OpenSSL costs as much as hashing one. */
    char buffer[DIGEST_BYTES + COLUMN_COUNT * (CELL_HEADER_BYTES + BUFFERED_VALUE_BYTES_MAX)];
    char *end = mempcpy(buffer, previous->bytes, DIGEST_BYTES);
    struct hasher hasher;

    hasher_init(&hasher);
    for (int column = 0; column < COLUMN_COUNT; column++) {
        const struct cell *cell = &cells[column];
        if (cell->type == SQLITE_NULL || column == COLUMN_HASH)
            continue;
        *end++ = (char)column;
        *end++ = (char)cell->type;
        if (cell_is_number(cell)) {
            end = mempcpy(end, &cell->integer, sizeof cell->integer);
            continue;
        }
        uint32_t size = (uint32_t)cell->bytes.size;
        end = mempcpy(end, &size, sizeof size);
        if (size <= BUFFERED_VALUE_BYTES_MAX) {
            end = mempcpy(end, cell->bytes.bytes, size);
        } else {
            hasher_update(&hasher, buffer, (size_t)(end - buffer));
            hasher_update(&hasher, cell->bytes.bytes, size);
            end = buffer;
        }
    }
    hasher_update(&hasher, buffer, (size_t)(end - buffer));
    return hasher_finish(&hasher);
}
