#include "client/formats/row_order.h"

#include <stdlib.h>

static const struct input_file *get_file(const struct compared_file *file)
{
    return file->values->file;
}

bool compared_file_init(struct compared_file *file, const struct input *values,
                        const struct input *inputs, size_t input_count, msgpack_zone *zone,
                        struct error *error)
{
    size_t column_count = values->file->columns.count;

    *file = (struct compared_file){
        .fingerprints.kind = INPUT_FINGERPRINTS,
        .values = values,
        .is_scored = zone_allocate(zone, column_count, sizeof *file->is_scored),
        .columns = zone_allocate(zone, column_count, sizeof *file->columns),
        .fingerprint_index = zone_allocate(zone, column_count, sizeof *file->fingerprint_index),
    };
    if (!file->is_scored || !file->columns || !file->fingerprint_index)
        return fail_out_of_memory(error);
    for (size_t i = 0; i < column_count; i++) {
        file->is_scored[i] = false;
        file->fingerprint_index[i] = SIZE_MAX;
    }
    for (const struct input *input = inputs; input < inputs + input_count; input++)
        for (size_t i = 0; input->file == values->file && i < input->column_count; i++)
            file->is_scored[input->columns[i]] |= input_has_values(input);
    return true;
}

/* A stored index level is not a column in this sense. */
static bool is_unscored_column_named(const struct compared_file *file, size_t column,
                                     const char *name)
{
    return !file->is_scored[column] && column >= get_file(file)->index_count &&
           name_is_equivalent(get_file(file)->columns.names[column], slice_from_string(name));
}

static struct column_range find_unscored_column(const struct compared_file *file, const char *name)
{
    for (size_t i = 0; i < get_file(file)->columns.count; i++)
        if (is_unscored_column_named(file, i, name))
            return (struct column_range){i, 1};
    return (struct column_range){};
}

static struct column_range find_index(const struct compared_file *file)
{
    size_t count = 0;

    while (count < get_file(file)->index_count && !file->is_scored[count])
        count++;
    return (struct column_range){0, count};
}

struct column_range compared_file_find_ids(const struct compared_file *file)
{
    struct column_range columns = find_unscored_column(file, "id");

    if (columns.count == 0)
        columns = find_index(file);
    return columns.count > 0 ? columns : find_unscored_column(file, "index");
}

static void request_fingerprints(struct compared_file *file, struct column_range columns)
{
    for (size_t i = columns.first; i < columns.first + columns.count; i++) {
        if (file->fingerprint_index[i] != SIZE_MAX)
            continue;
        file->fingerprint_index[i] = file->fingerprints.column_count;
        file->columns[file->fingerprints.column_count++] = i;
        file->fingerprints.columns = file->columns;
        file->fingerprints.file = file->values->file;
    }
}

static void add_match(struct row_comparison *comparison, enum column_role role,
                      struct column_range a, struct column_range b)
{
    if (a.count == 0 || b.count == 0)
        return;
    comparison->matches[comparison->match_count++] = (struct column_match){role, {a, b}};
    request_fingerprints(comparison->files[0], a);
    request_fingerprints(comparison->files[1], b);
}

const struct column_match *row_comparison_find_match(const struct row_comparison *comparison,
                                                     enum column_role role)
{
    for (size_t i = 0; i < comparison->match_count; i++)
        if (comparison->matches[i].role == role)
            return &comparison->matches[i];
    return nullptr;
}

/* Equivalent names are ordered by their bytes, and unnamed columns by position. */
static int compare_columns(const void *left, const void *right, void *context)
{
    const struct slice *names = context;
    size_t a = *(const size_t *)left, b = *(const size_t *)right;
    int order = name_compare(names[a], names[b]);

    if (order == 0 && names[a].size > 0 && names[b].size > 0)
        order = slice_compare(names[a], names[b]);
    return order ? order : (a > b) - (a < b);
}

/* Returns the file's columns in the order of their names, or nullptr if out of memory. */
static size_t *sort_columns(const struct input_file *file, msgpack_zone *zone)
{
    size_t *columns = zone_allocate(zone, file->columns.count, sizeof *columns);

    if (!columns)
        return nullptr;
    for (size_t i = 0; i < file->columns.count; i++)
        columns[i] = i;
    qsort_r(columns, file->columns.count, sizeof *columns, compare_columns, file->columns.names);
    return columns;
}

static bool is_id_column(const struct compared_file *file, size_t column)
{
    return is_unscored_column_named(file, column, "id") ||
           is_unscored_column_named(file, column, "index");
}

/* Returns whether a named index level of one file is an ordinary column of the other. */
static bool match_equal_names(struct row_comparison *comparison, size_t column_a, size_t column_b)
{
    const struct compared_file *a = comparison->files[0], *b = comparison->files[1];
    bool is_index_a = column_a < find_index(a).count, is_index_b = column_b < find_index(b).count;
    bool is_unscored = !a->is_scored[column_a] && !b->is_scored[column_b];
    bool is_index_column =
        is_unscored && is_index_a != is_index_b && get_file(a)->columns.names[column_a].size > 0;
    bool is_id = is_index_column || (is_id_column(a, column_a) && is_id_column(b, column_b));

    if (!a->is_scored[column_a] || !b->is_scored[column_b])
        add_match(comparison, is_id ? ROLE_ID : ROLE_SHARED, (struct column_range){column_a, 1},
                  (struct column_range){column_b, 1});
    return is_index_column;
}

/* The first column after the index often identifies the rows, whatever its name. */
static struct column_range find_leading_column(const struct compared_file *file)
{
    size_t column = get_file(file)->index_count;
    bool is_found = get_file(file)->format->is_table && column < get_file(file)->columns.count &&
                    !file->is_scored[column];

    return (struct column_range){column, is_found};
}

bool row_comparison_plan(struct row_comparison *comparison, struct compared_file *a,
                         struct compared_file *b, msgpack_zone *zone, struct error *error)
{
    const struct name_list *names_a = &get_file(a)->columns, *names_b = &get_file(b)->columns;
    const size_t *sorted_a = sort_columns(get_file(a), zone);
    const size_t *sorted_b = sort_columns(get_file(b), zone);
    constexpr size_t unnamed_match_count_max = 2; /* The ids, and the leading columns. */
    bool is_index_matched = false;

    *comparison = (struct row_comparison){
        .files = {a, b},
        .matches = zone_allocate(zone, names_a->count + unnamed_match_count_max,
                                 sizeof *comparison->matches),
    };
    if (!sorted_a || !sorted_b || !comparison->matches)
        return fail_out_of_memory(error);
    for (size_t i = 0, j = 0; i < names_a->count && j < names_b->count;) {
        int order = name_compare(names_a->names[sorted_a[i]], names_b->names[sorted_b[j]]);
        if (order == 0)
            is_index_matched |= match_equal_names(comparison, sorted_a[i], sorted_b[j]);
        i += order <= 0;
        j += order >= 0;
    }
    if (!is_index_matched)
        add_match(comparison, ROLE_INDEX, find_index(a), find_index(b));
    if (!row_comparison_find_match(comparison, ROLE_ID) &&
        !row_comparison_find_match(comparison, ROLE_INDEX))
        add_match(comparison, ROLE_UNMATCHED_ID, compared_file_find_ids(a),
                  compared_file_find_ids(b));
    add_match(comparison, ROLE_SHARED, find_leading_column(a), find_leading_column(b));
    return true;
}

static const struct fingerprint *get_fingerprint(const struct compared_file *file, size_t column)
{
    return &file->fingerprints.fingerprints[file->fingerprint_index[column]];
}

bool compared_file_is_readable(const struct compared_file *file, size_t column)
{
    return !get_fingerprint(file, column)->is_unreadable;
}

bool compared_file_has_row_counter(const struct compared_file *file, struct column_range columns)
{
    const struct fingerprint *fingerprint = get_fingerprint(file, columns.first);
    bool may_start_at_one = get_file(file)->has_r_row_names && columns.first == 0;

    for (int first = 0; columns.count == 1 && first <= may_start_at_one; first++) {
        struct fingerprint counter = {};
        for (size_t row = 0; row < fingerprint->row_count; row++)
            fingerprint_add_row(&counter, hash_integer_value(first + (int64_t)row));
        if (fingerprints_are_equal(fingerprint, &counter))
            return true;
    }
    return false;
}

/* An archive may also have arrays that do not describe the rows, such as the id of a run. */
static bool has_value_per_row(const struct compared_file *file, size_t column)
{
    const struct fingerprint *fingerprint = get_fingerprint(file, column);
    const struct shape *shape = &file->values->array.shape;

    return shape->ndim > 0 &&
           (fingerprint->is_unreadable || fingerprint->row_count == (size_t)shape->axes[0]);
}

bool compared_file_find_key_candidate(struct compared_file *file, struct column_range *candidate,
                                      msgpack_zone *zone, struct error *error)
{
    size_t first = get_file(file)->index_count, end = get_file(file)->columns.count;

    *candidate = (struct column_range){};
    if (find_unscored_column(file, "id").count > 0)
        return true;
    for (size_t i = first; i < end; i++)
        if (!file->is_scored[i])
            request_fingerprints(file, (struct column_range){i, 1});
    if (!inputs_load(&file->fingerprints, 1, zone, error))
        return false;
    for (size_t i = first; i < end && candidate->count == 0; i++) {
        struct column_range column = {i, 1};
        if (!file->is_scored[i] && has_value_per_row(file, i) &&
            get_fingerprint(file, i)->has_distinct_values &&
            !get_fingerprint(file, i)->has_non_key_value &&
            !(is_id_column(file, i) && compared_file_has_row_counter(file, column)))
            *candidate = column;
    }
    return true;
}

static bool is_conflict(const struct row_comparison *comparison, const struct column_match *match)
{
    const struct compared_file *a = comparison->files[0], *b = comparison->files[1];
    struct column_range columns_a = match->columns[0], columns_b = match->columns[1];
    bool is_different = columns_a.count != columns_b.count;

    if (!has_value_per_row(a, columns_a.first) || !has_value_per_row(b, columns_b.first))
        return false;
    if (fingerprints_are_reordered(get_fingerprint(a, columns_a.first),
                                   get_fingerprint(b, columns_b.first)))
        return true;
    for (size_t i = 0; !is_different && i < columns_a.count; i++)
        is_different = !fingerprints_are_equal(get_fingerprint(a, columns_a.first + i),
                                               get_fingerprint(b, columns_b.first + i));
    if (is_different && match->role == ROLE_UNMATCHED_ID)
        return !compared_file_has_row_counter(a, columns_a) &&
               !compared_file_has_row_counter(b, columns_b);
    return is_different && match->role != ROLE_SHARED;
}

bool row_comparison_is_reordered_key(const struct row_comparison *comparison,
                                     const struct column_match *match)
{
    return match->role == ROLE_SHARED && is_conflict(comparison, match) &&
           !get_fingerprint(comparison->files[0], match->columns[0].first)->has_non_key_value;
}

const struct column_match *row_comparison_find_conflict(const struct row_comparison *comparison,
                                                        enum column_role role)
{
    for (size_t i = 0; i < comparison->match_count; i++)
        if (comparison->matches[i].role == role && is_conflict(comparison, &comparison->matches[i]))
            return &comparison->matches[i];
    return nullptr;
}
