/* part.c: the encoding is a `struct part_header`, a `struct statistic_key` for each statistic, and
 * then each column's statistics in that order. A statistic is a `struct number_header` followed by
 * a little-endian unsigned integer. */
#include "daemon/metric/part.h"

#include <math.h>
#include <stdlib.h>

#include "daemon/metric/evaluation.h"
#include "daemon/metric/summation.h"
#include "daemon/metric/verification.h"

constexpr uint8_t FORMAT_VERSION = 2;
constexpr size_t NUMBER_BYTES_MAX = 1024;

/* The limit over all parts, so that row_count * column_count fits in 64 bits. */
constexpr uint64_t TOTAL_ROWS_MAX = UINT64_C(1) << 47;

struct part_header {
    uint8_t version, is_multi_output;
    uint16_t statistic_count;
    uint32_t column_count;
    uint64_t row_count;
};

/* It has no padding, so keys compare as bytes. */
struct statistic_key {
    char name[31];
    uint8_t is_weighted;
    double parameter;
};

/* The number's magnitude is its integer times 2^exponent. */
struct number_header {
    int16_t exponent;
    int16_t signed_size; /* The integer's size in bytes, with the number's sign. */
};

static bool write_number(msgpack_sbuffer *buffer, const mpq_t number)
{
    char bytes[NUMBER_BYTES_MAX];
    size_t size;

    mpz_export(bytes, &size, -1, 1, 0, 0, mpq_numref(number));
    struct number_header header = {(int16_t)-mpz_scan1(mpq_denref(number), 0),
                                   (int16_t)(mpq_sgn(number) * (int)size)};
    return msgpack_sbuffer_write(buffer, (const char *)&header, sizeof header) == 0 &&
           msgpack_sbuffer_write(buffer, bytes, size) == 0;
}

static struct statistic_key make_key(const struct slot *slot)
{
    struct statistic_key key = {.is_weighted = slot->is_weighted, .parameter = slot->parameter};

    memcpy(key.name, slot->statistic->name, strnlen(slot->statistic->name, sizeof key.name));
    return key;
}

static bool write_header(msgpack_sbuffer *buffer, const struct plan *plan,
                         const struct pair_view *pair)
{
    struct part_header header = {FORMAT_VERSION, pair->is_multi_output,
                                 (uint16_t)plan->required_slot_count, (uint32_t)pair->column_count,
                                 pair->row_count};
    bool ok = msgpack_sbuffer_write(buffer, (const char *)&header, sizeof header) == 0;

    for (size_t i = 0; ok && i < plan->required_slot_count; i++) {
        struct statistic_key key = make_key(&plan->slots[i]);
        ok = msgpack_sbuffer_write(buffer, (const char *)&key, sizeof key) == 0;
    }
    return ok;
}

static bool write_column(msgpack_sbuffer *buffer, struct plan *plan, const struct pair_view *pair,
                         size_t column, struct error *error)
{
    for (size_t i = 0; i < plan->slot_count; i++)
        plan->slots[i].needs_exact_sum = true;
    if (!sum_column_exactly(plan, pair, column, true, error))
        return false;
    compute_output_references(plan, column, pair->row_count);
    pool_estimates(plan, column);
    for (size_t i = 0; i < plan->list.count; i++)
        refuse_invalid_terms(plan, pair, i, column);
    for (size_t i = 0; i < plan->required_slot_count; i++)
        if (!write_number(buffer, plan->exact_sums[i].column))
            return fail_out_of_memory(error);
    return true;
}

bool part_encode(struct plan *plan, const struct pair_view *pair, struct slice *encoded,
                 struct error *error)
{
    msgpack_sbuffer buffer = {};
    bool ok = write_header(&buffer, plan, pair) || fail_out_of_memory(error);

    plan_reset(plan);
    for (size_t column = 0; ok && column < pair->column_count; column++)
        ok = write_column(&buffer, plan, pair, column, error);
    if (ok) {
        *encoded = zone_copy_slice(plan->zone, (struct slice){buffer.data, buffer.size});
        ok = encoded->bytes || fail_out_of_memory(error);
    }
    msgpack_sbuffer_destroy(&buffer);
    return ok;
}

struct part_reader {
    struct slice unread;
    struct part_header header;
    const struct slot **slots; /* By statistic; nullptr for one that the plan does not need. */
};

static bool read_bytes(struct part_reader *reader, void *bytes, size_t size)
{
    if (size > reader->unread.size)
        return false;
    memcpy(bytes, reader->unread.bytes, size);
    reader->unread = (struct slice){reader->unread.bytes + size, reader->unread.size - size};
    return true;
}

static bool read_header(struct part_reader *reader)
{
    const struct part_header *header = &reader->header;

    return read_bytes(reader, &reader->header, sizeof *header) &&
           header->version == FORMAT_VERSION && header->is_multi_output <= 1 &&
           header->statistic_count <= count_slots_max(CONTRACTS_PER_REQUEST_MAX) &&
           header->row_count > 0 && header->row_count <= TOTAL_ROWS_MAX &&
           header->column_count > 0 &&
           header->column_count <= (header->is_multi_output ? OUTPUTS_MAX : 1);
}

/* Rejects a number outside the range of `slot`, which bounds GMP's memory use. Skips the number if
 * `slot` is nullptr. */
static bool read_number(struct part_reader *reader, const struct slot *slot, mpq_t number)
{
    char bytes[NUMBER_BYTES_MAX];
    struct number_header header;

    if (!read_bytes(reader, &header, sizeof header))
        return false;
    size_t size = (size_t)abs(header.signed_size);
    if (size > sizeof bytes || !read_bytes(reader, bytes, size))
        return false;
    if (!slot)
        return true;

    enum reduction reduction = slot->statistic->reduction;
    int degree = 1 + (reduction == REDUCE_SUM_SQUARES) + slot->is_weighted;
    if ((header.signed_size < 0 && reduction != REDUCE_SUM) || header.exponent > 0 ||
        header.exponent < -degree * FRACTIONAL_BITS_MAX)
        return false;

    mpz_import(mpq_numref(number), size, -1, 1, 0, 0, bytes);
    mpz_set_ui(mpq_denref(number), 1);
    int integer_bits = (int)mpz_sizeinbase(mpq_numref(number), 2) + header.exponent;
    int row_count_bits = 64 - __builtin_clzll(reader->header.row_count);
    mpq_div_2exp(number, number, (mp_bitcnt_t)-header.exponent);
    if (header.signed_size < 0)
        mpq_neg(number, number);
    return integer_bits <= degree * (DBL_MAX_EXP + 1) + row_count_bits;
}

/* Adds the part's next column to the plan's exact sums. */
static bool add_column(struct part_reader *reader, struct plan *plan, bool is_last)
{
    bool ok = true;
    mpq_t number;

    mpq_init(number);
    for (size_t i = 0; ok && i < reader->header.statistic_count; i++) {
        const struct slot *slot = reader->slots[i];
        ok = read_number(reader, slot, number);
        if (ok && slot)
            combine_exact_totals(plan->exact_sums[slot - plan->slots].column,
                                 slot->statistic->reduction, number);
    }
    mpq_clear(number);
    return ok && !(is_last && reader->unread.size > 0);
}

static bool fail_malformed(struct error *error, size_t part_index)
{
    return fail(error, ERROR_BAD_REQUEST,
                "the sums of part %zu are corrupt or from another release; "
                "pass the results of `part` unchanged",
                part_index);
}

static bool fail_missing_metric(struct error *error, size_t part_index,
                                const struct contract *contract)
{
    return fail(
        error, ERROR_BAD_REQUEST,
        "part %zu was not computed for %s; pass `part` every metric that the merge requires",
        part_index, contract_format_name(contract).text);
}

bool part_set_open(struct part_set *set, const struct contract_list *list,
                   const struct metric_part *parts, size_t count, msgpack_zone *zone,
                   struct error *error)
{
    *set = (struct part_set){zone_allocate(zone, count, sizeof *set->readers), .count = count};
    if (!set->readers)
        return fail_out_of_memory(error);
    for (size_t part = 0; part < count; part++) {
        struct part_reader *reader = &set->readers[part];
        const struct part_header *header = &reader->header;

        reader->unread = parts[part].sums;
        if (!read_header(reader) || header->row_count > TOTAL_ROWS_MAX - set->row_count)
            return fail_malformed(error, part);
        for (size_t i = 0; i < list->count; i++)
            if (list->items[i].is_multi_output != header->is_multi_output)
                return fail_missing_metric(error, part, &list->items[i]);
        if (part > 0 && header->column_count != set->column_count)
            return fail(
                error, ERROR_BAD_SHAPE,
                "part 0 has %zu outputs and part %zu has %u; split the rows, not the columns",
                set->column_count, part, header->column_count);
        set->column_count = header->column_count;
        set->row_count += header->row_count;
    }
    return true;
}

/* The first contract that needs a required slot. */
static const struct contract *find_slot_user(const struct plan *plan, size_t slot_index)
{
    for (size_t i = 0;; i++) {
        const struct contract *contract = &plan->list.items[i];
        if (contract->is_weighted && slot_index == plan->weight_slot_index)
            return contract;
        for (size_t j = 0; j < definition_count_statistics(contract->definition); j++)
            if (plan->slot_indexes[i][j] == slot_index)
                return contract;
    }
}

static bool read_keys(struct part_reader *reader, size_t part_index, const struct plan *plan,
                      struct error *error)
{
    size_t count = reader->header.statistic_count, size = count * sizeof(struct statistic_key);
    const char *keys = reader->unread.bytes;

    if (size > reader->unread.size)
        return fail_malformed(error, part_index);
    reader->unread = (struct slice){keys + size, reader->unread.size - size};
    reader->slots = (const struct slot **)zone_allocate(plan->zone, count, sizeof(struct slot *));
    if (!reader->slots)
        return fail_out_of_memory(error);
    for (size_t i = 0; i < count; i++)
        reader->slots[i] = nullptr;
    for (size_t slot_index = 0; slot_index < plan->required_slot_count; slot_index++) {
        struct statistic_key key = make_key(&plan->slots[slot_index]);
        size_t i = 0;
        while (i < count && memcmp(keys + i * sizeof key, (const char *)&key, sizeof key) != 0)
            i++;
        if (i == count)
            return fail_missing_metric(error, part_index, find_slot_user(plan, slot_index));
        reader->slots[i] = &plan->slots[slot_index];
    }
    return true;
}

/* Sums that no rows can produce may yield a score outside the metric's range. */
static bool check_output_range(const struct contract *contract, double output, struct error *error)
{
    return !isfinite(output) ||
           (output >= contract->definition->lowest && output <= contract->definition->highest) ||
           fail(error, ERROR_BAD_REQUEST,
                "the sums of the parts are corrupt, because they give %s = %s; pass the results of "
                "`part` unchanged",
                contract_format_name(contract).text, format_double(output).text);
}

static bool score_column(struct part_set *set, struct plan *plan, size_t column,
                         struct error *error)
{
    for (size_t i = 0; i < plan->slot_count; i++)
        mpq_set_ui(plan->exact_sums[i].column, 0, 1);
    for (size_t part = 0; part < set->count; part++)
        if (!add_column(&set->readers[part], plan, column + 1 == set->column_count))
            return fail_malformed(error, part);
    for (size_t i = 0; i < plan->list.count; i++) {
        finish_output_exactly(plan, i, column, set->row_count);
        if (!check_output_range(&plan->list.items[i], plan->outcomes[i].outputs[column], error))
            return false;
    }
    pool_exact_sums(plan, column);
    return true;
}

/* Processes one column at a time, so GMP's memory use is independent of the column count. */
bool part_set_score(struct part_set *set, struct plan *plan, struct error *error)
{
    struct totals_source pooled = {nullptr, true, set->row_count * set->column_count};

    if (!plan_prepare_exact_sums(plan))
        return fail_out_of_memory(error);
    for (size_t part = 0; part < set->count; part++)
        if (!read_keys(&set->readers[part], part, plan, error))
            return false;
    for (size_t column = 0; column < set->column_count; column++)
        if (!score_column(set, plan, column, error))
            return false;
    for (size_t i = 0; i < plan->list.count; i++)
        try_finish_score(plan, i, pooled);
    return true;
}
