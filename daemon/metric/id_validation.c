#include "daemon/metric/id_validation.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "daemon/base/utf8.h"
#include "daemon/metric/id_index.h"

constexpr size_t FORMATTED_ID_BYTES_MAX = 40;

/* An id may contain any bytes, so it is truncated and escaped for use in a message. */
static struct short_string format_id(const struct ids *ids, size_t row)
{
    struct short_string formatted;

    if (ids->numbers) {
        snprintf(formatted.text, sizeof formatted.text, "%" PRId64, ids->numbers[row]);
        return formatted;
    }
    struct slice id = ids->strings[row], prefix = slice_truncate_utf8(id, FORMATTED_ID_BYTES_MAX);
    bool is_utf8 = slice_is_valid_utf8(prefix);
    char *end = stpcpy(formatted.text, "\"");
    for (size_t i = 0; i < prefix.size; i++) {
        unsigned char byte = (unsigned char)id.bytes[i];
        bool is_printable = byte < 0x80 ? byte >= ' ' && byte <= '~' : is_utf8;
        end += sprintf(end, is_printable ? "%c" : "\\x%02x", byte);
    }
    stpcpy(end, id.size > FORMATTED_ID_BYTES_MAX ? "...\"" : "\"");
    return formatted;
}

static const char *get_type_name(const struct ids *ids)
{
    return ids->numbers ? "integers" : "strings";
}

static bool is_strictly_ascending(const struct ids *ids)
{
    for (size_t row = 1; row < ids->count; row++)
        if (id_compare(ids, row - 1, ids, row) >= 0)
            return false;
    return true;
}

/* Fails only if memory allocation fails. */
static bool find_duplicate(const struct ids *ids, struct duplicate_id *duplicate)
{
    struct id_index index;

    *duplicate = (struct duplicate_id){.row = NO_ROW};
    if (is_strictly_ascending(ids)) /* The common case of a row counter needs no index. */
        return true;
    if (!id_index_build(&index, ids))
        return false;
    *duplicate = index.duplicate;
    id_index_free(&index);
    return true;
}

static void report_duplicate(struct validation_errors *errors, const struct ids *ids,
                             struct duplicate_id duplicate, const char *label)
{
    if (duplicate.row != NO_ROW)
        validation_add_error(
            errors, ERROR_ID_MISMATCH, 0,
            "%s id" SENSITIVE(" %s") " is at index %u and again at %u, but ids must be unique",
            label, format_id(ids, duplicate.row).text, duplicate.original_row, duplicate.row);
}

/* Stores in `rows` the row of each of `keys` in `ids`. Returns true if every key is found and `ids`
 * has no duplicate. Otherwise adds an error, or sets `*is_out_of_memory`. */
static bool match_ids(struct validation_errors *errors, const struct ids *keys,
                      const char *keys_label, const struct ids *ids, const char *ids_label,
                      uint32_t *rows, bool *is_out_of_memory)
{
    struct id_index index;
    size_t missing_count = 0, first_missing_row = 0;

    if (!id_index_build(&index, ids)) {
        *is_out_of_memory = true;
        return false;
    }
    struct duplicate_id duplicate = index.duplicate;
    id_index_find_rows(&index, keys, rows);
    id_index_free(&index);
    for (size_t row = 0; row < keys->count; row++)
        if (rows[row] == NO_ROW && missing_count++ == 0)
            first_missing_row = row;
    if (missing_count > 0)
        validation_add_error(
            errors, ERROR_ID_MISMATCH, 0,
            "%s ids lack %s of %s ids, the first" SENSITIVE(" being %s") " at index %zu", ids_label,
            format_count(missing_count).text, keys_label, format_id(keys, first_missing_row).text,
            first_missing_row);
    report_duplicate(errors, ids, duplicate, ids_label);
    return missing_count == 0 && duplicate.row == NO_ROW;
}

/* Each of `rows` must be less than `count`. The result is invalid if `*is_out_of_memory` is set. */
static bool is_permutation(const uint32_t *rows, size_t count, bool *is_out_of_memory)
{
    uint64_t *seen = calloc(count / 64 + 1, sizeof *seen), duplicate_bit = 0;

    *is_out_of_memory = !seen;
    for (size_t i = 0; seen && i < count; i++) {
        duplicate_bit |= seen[rows[i] / 64] >> rows[i] % 64 & 1;
        seen[rows[i] / 64] |= UINT64_C(1) << rows[i] % 64;
    }
    free(seen);
    return !duplicate_bit;
}

/* Handles id lists that first differ at `mismatch_row`. Fails only if memory allocation fails. */
static bool align_rows(struct validation_errors *errors, size_t mismatch_row, msgpack_zone *zone,
                       const uint32_t **prediction_rows, unsigned *applied_adapters)
{
    const struct ids *target_ids = &errors->input->target_ids;
    const struct ids *prediction_ids = &errors->input->prediction_ids;
    size_t count =
        target_ids->count > prediction_ids->count ? target_ids->count : prediction_ids->count;
    uint32_t *rows = zone_allocate(zone, count, sizeof *rows);
    bool is_out_of_memory = false;

    if (!rows)
        return false;
    bool is_bijection = match_ids(errors, target_ids, "the target's", prediction_ids,
                                  "the prediction's", rows, &is_out_of_memory) &&
                        target_ids->count == prediction_ids->count &&
                        is_permutation(rows, count, &is_out_of_memory);
    if (!is_bijection) /* The reverse lookup reports the remaining errors. */
        match_ids(errors, prediction_ids, "the prediction's", target_ids, "the target's", rows,
                  &is_out_of_memory);
    else if (validation_try_adapter(errors, ADAPTER_ALIGN, applied_adapters))
        *prediction_rows = rows;
    else
        validation_add_error(
            errors, ERROR_ID_MISMATCH, ADAPTER_ALIGN,
            "the ids are the same but in another order, first at index %zu" SENSITIVE(
                ", where the target has %s and the prediction has %s"),
            mismatch_row, format_id(target_ids, mismatch_row).text,
            format_id(prediction_ids, mismatch_row).text);
    return !is_out_of_memory;
}

static void validate_id_count(struct validation_errors *errors, const struct ids *ids,
                              const struct array *array, const char *name)
{
    if (array->shape.ndim > 0 && (uint64_t)array->shape.axes[0] != ids->count)
        validation_add_error(
            errors, ERROR_ID_MISMATCH, 0, "the %s has %s rows but %s ids, so pass one id per row",
            name, format_count((uint64_t)array->shape.axes[0]).text, format_count(ids->count).text);
}

bool validate_ids(struct validation_errors *errors, msgpack_zone *zone,
                  const uint32_t **prediction_rows, unsigned *applied_adapters)
{
    const struct metric_input *input = errors->input;
    const struct ids *target_ids = &input->target_ids, *prediction_ids = &input->prediction_ids;
    struct duplicate_id duplicate;
    size_t row = 0;

    validate_id_count(errors, target_ids, &input->target, "target");
    validate_id_count(errors, prediction_ids, &input->prediction, "prediction");
    if (target_ids->count == 0 || prediction_ids->count == 0)
        return true;
    if (!target_ids->numbers != !prediction_ids->numbers) {
        validation_add_error(errors, ERROR_ID_MISMATCH, 0,
                             "the target's ids are %s" SENSITIVE(
                                 ", such as %s,") " and the prediction's are "
                                                  "%s" SENSITIVE(", such as %s") ", so convert "
                                                                                 "one list to "
                                                                                 "the other's "
                                                                                 "type",
                             get_type_name(target_ids), format_id(target_ids, 0).text,
                             get_type_name(prediction_ids), format_id(prediction_ids, 0).text);
        return true;
    }

    while (row < target_ids->count && row < prediction_ids->count &&
           id_compare(target_ids, row, prediction_ids, row) == 0)
        row++;
    if (row < target_ids->count || row < prediction_ids->count)
        return align_rows(errors, row, zone, prediction_rows, applied_adapters);
    if (!find_duplicate(target_ids, &duplicate))
        return false;
    report_duplicate(errors, target_ids, duplicate, "the");
    return true;
}

/* `row` indexes the concatenation of all parts. */
static size_t find_part_index(const struct metric_part *parts, size_t row)
{
    size_t part = 0;

    for (; row >= parts[part].ids.count; part++)
        row -= parts[part].ids.count;
    return part;
}

static bool validate_parts_disjoint(const struct metric_part *parts, size_t part_count,
                                    size_t id_count, struct error *error)
{
    bool is_numeric = parts[0].ids.numbers;
    size_t item_size = is_numeric ? sizeof(int64_t) : sizeof(struct slice), copied_count = 0;
    void *items = calloc(id_count, item_size);
    struct ids all_ids = {id_count, is_numeric ? items : nullptr, is_numeric ? nullptr : items};
    struct duplicate_id duplicate;

    for (const struct metric_part *part = parts; items && part < parts + part_count; part++) {
        const void *source = is_numeric ? (const void *)part->ids.numbers : part->ids.strings;
        memcpy((char *)items + copied_count * item_size, source, part->ids.count * item_size);
        copied_count += part->ids.count;
    }
    bool ok = (items && find_duplicate(&all_ids, &duplicate)) || fail_out_of_memory(error);
    if (ok && duplicate.row != NO_ROW)
        ok = fail(error, ERROR_ID_MISMATCH,
                  "observation id" SENSITIVE(
                      " %s") " is in part %zu and again in part %zu, so its row would be "
                             "counted twice; remove any rows that a sampler added as padding",
                  format_id(&all_ids, duplicate.row).text,
                  find_part_index(parts, duplicate.original_row),
                  find_part_index(parts, duplicate.row));
    free(items);
    return ok;
}

bool validate_part_ids(const struct metric_part *parts, size_t part_count, uint64_t row_count,
                       struct error *error)
{
    const struct ids *first_ids = &parts[0].ids;
    uint64_t id_count = 0;

    for (size_t part = 0; part < part_count; part++) {
        const struct ids *ids = &parts[part].ids;
        if (ids_are_present(ids) != ids_are_present(first_ids))
            return fail(error, ERROR_ID_MISMATCH,
                        "part %zu has observation ids and part %zu has none; pass ids to every "
                        "part or to none",
                        ids_are_present(ids) ? part : 0, ids_are_present(ids) ? 0 : part);
        if (!ids->numbers != !first_ids->numbers)
            return fail(error, ERROR_ID_MISMATCH,
                        "the ids of part 0 are %s and those of part %zu are %s; use one type",
                        get_type_name(first_ids), part, get_type_name(ids));
        id_count += ids->count;
    }
    if (!ids_are_present(first_ids))
        return true;
    if (id_count != row_count || id_count == 0)
        return fail(error, ERROR_BAD_REQUEST,
                    "the parts have %s rows but %s ids; pass the results of `part` unchanged",
                    format_count(row_count).text, format_count(id_count).text);
    return validate_parts_disjoint(parts, part_count, id_count, error);
}
