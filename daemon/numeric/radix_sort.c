/* radix_sort.c: a most-significant-digit radix sort. Each level takes its digit from the range of
 * its keys, so a common prefix costs no pass. A digit has at least 5 bits, or all that remain,
 * which limits the recursion to 13 levels. */
#include "daemon/numeric/radix_sort.h"

#include <stdlib.h>

constexpr size_t INSERTION_SORT_ROWS_MAX = 24;
constexpr int DIGIT_BITS_MAX = 11;

static int get_bit_width(uint64_t nonzero_value)
{
    return 64 - __builtin_clzll(nonzero_value);
}

static void sort_by_insertion(struct keyed_row *rows, size_t count)
{
    for (size_t i = 1; i < count; i++) {
        struct keyed_row inserted = rows[i];
        size_t j = i;
        for (; j > 0 && rows[j - 1].key > inserted.key; j--)
            rows[j] = rows[j - 1];
        rows[j] = inserted;
    }
}

static void sort_by_digit(struct keyed_row *rows, struct keyed_row *scratch, size_t count)
{
    uint64_t min_key = UINT64_MAX, max_key = 0;
    size_t offsets[(1 << DIGIT_BITS_MAX) + 1];

    for (size_t i = 0; i < count; i++) {
        min_key = rows[i].key < min_key ? rows[i].key : min_key;
        max_key = rows[i].key > max_key ? rows[i].key : max_key;
    }
    if (min_key == max_key)
        return;
    int digit_bits = count >> DIGIT_BITS_MAX ? DIGIT_BITS_MAX : get_bit_width(count);
    int range_bits = get_bit_width(max_key - min_key);
    int shift = range_bits > digit_bits ? range_bits - digit_bits : 0;
    size_t bucket_count = ((max_key - min_key) >> shift) + 1;

    memset(offsets, 0, (bucket_count + 1) * sizeof *offsets);
    for (size_t i = 0; i < count; i++)
        offsets[((rows[i].key - min_key) >> shift) + 1]++;
    for (size_t bucket = 1; bucket < bucket_count; bucket++)
        offsets[bucket] += offsets[bucket - 1];
    for (size_t i = 0; i < count; i++)
        scratch[offsets[(rows[i].key - min_key) >> shift]++] = rows[i];
    memcpy(rows, scratch, count * sizeof *rows);

    for (size_t bucket = 0, first = 0; bucket < bucket_count; first = offsets[bucket++])
        radix_sort_rows(rows + first, scratch, offsets[bucket] - first);
}

void radix_sort_rows(struct keyed_row *rows, struct keyed_row *scratch, size_t count)
{
    if (count <= INSERTION_SORT_ROWS_MAX)
        sort_by_insertion(rows, count);
    else
        sort_by_digit(rows, scratch, count);
}

struct keyed_row *sort_rows_by_value(const unaligned_double *values, size_t count)
{
    struct keyed_row *rows = reallocarray(nullptr, count, 2 * sizeof *rows);

    if (!rows)
        return nullptr;
    for (size_t row = 0; row < count; row++)
        rows[row] = (struct keyed_row){make_sort_key(values[row]), row};
    radix_sort_rows(rows, rows + count, count);
    return rows;
}

double *copy_sorted_values(const unaligned_double *values, size_t count)
{
    struct keyed_row *rows = sort_rows_by_value(values, count);
    double *sorted = rows ? reallocarray(nullptr, count, sizeof *sorted) : nullptr;

    for (size_t i = 0; sorted && i < count; i++)
        sorted[i] = values[rows[i].row];
    free(rows);
    return sorted;
}
