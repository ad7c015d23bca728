#include "client/formats/pairing.h"

#include <stdlib.h>

#include "client/formats/row_order.h"

struct pairing_state {
    struct pairing *pairing;
    msgpack_zone *zone;
    struct error *error;

    struct compared_file storage[PAIR_ARRAY_COUNT];
    struct compared_file *files[PAIR_ARRAY_COUNT]; /* Equal for two arrays of one file. */
    /* Each is empty unless both arrays are files that have to be compared. */
    struct row_comparison target_prediction, target_weights, prediction_weights;
};

static const char *get_path(const struct input *input)
{
    return file_get_display_name(input->file->file.path);
}

bool pairing_has_stored_array(const struct pairing *pairing)
{
    return pairing->is_stored[PAIR_TARGET] || pairing->is_stored[PAIR_PREDICTION] ||
           pairing->is_stored[PAIR_WEIGHTS];
}

static bool has_scored_column(const struct compared_file *file, const struct input *ids)
{
    for (size_t i = 0; file && file->values->file == ids->file && i < ids->column_count; i++)
        if (file->is_scored[ids->columns[i]])
            return true;
    return false;
}

/* Appends the columns as a selector, such as `id` or `'#0,#1'`. */
static void append_selector(struct error *error, const struct compared_file *file,
                            struct column_range columns)
{
    const struct slice *names = file->values->file->columns.names;
    const char *quote = names[columns.first].size ? "" : "'";

    error_append(error, "%s", quote);
    for (size_t i = columns.first; i < columns.first + columns.count; i++) {
        if (names[i].size)
            error_append(error, "%s%.*s", i > columns.first ? "," : "", SLICE_ARGS(names[i]));
        else
            error_append(error, "%s#%zu", i > columns.first ? "," : "", i);
    }
    error_append(error, "%s", quote);
}

/* Sets the error to the cause of a conflict, without a remedy. */
static void describe_conflict(const struct row_comparison *comparison,
                              const struct column_match *match, struct error *error)
{
    const struct compared_file *a = comparison->files[0], *b = comparison->files[1];

    error_set(error, ERROR_ID_MISMATCH, "%s ", match->role == ROLE_SHARED ? "column" : "id column");
    append_selector(error, a, match->columns[0]);
    error_append(error, " of %s and ", get_path(a->values));
    append_selector(error, b, match->columns[1]);
    error_append(error, " of %s %s", get_path(b->values),
                 match->role == ROLE_SHARED ? "have the same values in different orders"
                 : compared_file_is_readable(a, match->columns[0].first) &&
                         compared_file_is_readable(b, match->columns[1].first)
                     ? "differ"
                     : "cannot be compared, because one is unreadable (save it as a.astype(str))");
}

static bool fail_pair_conflict(const struct pairing_state *state, const struct column_match *match)
{
    const struct pairing *pairing = state->pairing;

    describe_conflict(&state->target_prediction, match, state->error);
    error_append(state->error, "; to pair the rows by id, name the id columns, as in %s",
                 pairing->key_syntax);
    append_selector(state->error, state->files[PAIR_TARGET], match->columns[0]);
    error_append(state->error, "; if the rows are already in the same order, use %s",
                 pairing->position_syntax);
    return false;
}

static bool fail_row_counter(const struct pairing_state *state, enum pair_input counter)
{
    const struct pairing *pairing = state->pairing;

    return fail(
        state->error, ERROR_ID_MISMATCH,
        "the index of %s is a default row counter, and differs from the index of %s; if the "
        "rows are in the same order, use %s; if the counter does identify them, use %s'#0'",
        get_path(&pairing->inputs[counter]), get_path(&pairing->inputs[PAIR_PREDICTION - counter]),
        pairing->position_syntax, pairing->key_syntax);
}

/* Sets *ids to the columns `key` of `file`, if it has them and does not score them. */
static bool select_optional_key(struct pairing_state *state, const struct compared_file *file,
                                const char *key, struct input *ids)
{
    if (!file || !key)
        return false;
    struct input selection = {.kind = INPUT_IDS, .file = file->values->file, .selector = key};
    if (!input_select_columns(&selection, state->zone, &(struct error){}) ||
        has_scored_column(file, &selection))
        return false;
    *ids = selection;
    return true;
}

/* Opens the files, and selects the named ids. */
static bool open_inputs(struct pairing_state *state, const char *base_directory)
{
    struct pairing *pairing = state->pairing;
    struct input *inputs = pairing->inputs;

    for (int i = PAIR_TARGET; pairing->key && i <= PAIR_PREDICTION; i++) {
        inputs[PAIR_TARGET_IDS + i] = inputs[i];
        inputs[PAIR_TARGET_IDS + i].column = pairing->key;
        inputs[PAIR_TARGET_IDS + i].kind = INPUT_IDS;
    }
    inputs[PAIR_WEIGHTS_IDS] = (struct input){.kind = INPUT_IDS};
    if (!inputs_open(inputs, PAIR_INPUT_COUNT, base_directory, state->zone, state->error))
        return false;
    for (size_t i = 0; i < PAIR_ARRAY_COUNT; i++) {
        for (size_t j = 0; j < i; j++)
            if (inputs[j].file == inputs[i].file)
                state->files[i] = state->files[j];
        if (state->files[i] || !inputs[i].file)
            continue;
        state->files[i] = &state->storage[i];
        if (!compared_file_init(state->files[i], &inputs[i], inputs, PAIR_ARRAY_COUNT, state->zone,
                                state->error))
            return false;
    }
    for (int i = PAIR_TARGET_IDS; i <= PAIR_PREDICTION_IDS; i++)
        if (has_scored_column(state->files[i - PAIR_TARGET_IDS], &inputs[i]))
            return fail(state->error, ERROR_BAD_REQUEST,
                        "%s: a scored column cannot be the ids; name another column, or omit the "
                        "ids to pair the rows by position",
                        get_path(&inputs[i]));

    select_optional_key(state, state->files[PAIR_WEIGHTS], pairing->key, &inputs[PAIR_WEIGHTS_IDS]);
    return true;
}

static bool check_defined_order(const struct pairing_state *state)
{
    const struct pairing *pairing = state->pairing;

    for (size_t i = 0; i < PAIR_ARRAY_COUNT; i++) {
        const struct input *input = &pairing->inputs[i];
        bool has_other_source = pairing_has_stored_array(pairing);
        for (size_t j = 0; j < PAIR_ARRAY_COUNT; j++)
            has_other_source |= state->files[j] != state->files[i] &&
                                (j != PAIR_WEIGHTS || state->files[j] != nullptr);
        /* Weights are in the target's order, so they need a key if either order is undefined. */
        bool is_keyed = i == PAIR_PREDICTION ? !pairing->are_ids_inferred : pairing->key != nullptr;
        if (i != PAIR_PREDICTION && state->files[PAIR_WEIGHTS] &&
            state->files[PAIR_WEIGHTS] != state->files[PAIR_TARGET])
            is_keyed = pairing->inputs[PAIR_WEIGHTS_IDS].file != nullptr;
        if (input->file && input->file->has_undefined_order && has_other_source && !is_keyed)
            return fail(
                state->error, ERROR_ID_MISMATCH,
                "%s is a nested directory, or its parts are not numbered, so its rows have no "
                "defined "
                "order; name an id column of every input with %sCOLUMN, or use %s if the other "
                "inputs have the same order",
                get_path(input), pairing->key_syntax, pairing->position_syntax);
    }
    return true;
}

static bool plan_comparison(struct pairing_state *state, struct row_comparison *comparison,
                            enum pair_input a, enum pair_input b)
{
    return !state->files[a] || !state->files[b] || state->files[a] == state->files[b] ||
           row_comparison_plan(comparison, state->files[a], state->files[b], state->zone,
                               state->error);
}

static bool plan_comparisons(struct pairing_state *state)
{
    const struct pairing *pairing = state->pairing;
    bool are_weights_keyed = pairing->inputs[PAIR_WEIGHTS_IDS].file;
    bool may_reorder = !pairing->are_ids_inferred || pairing->index_policy == INDEX_SEND;

    return (!pairing->are_ids_inferred ||
            plan_comparison(state, &state->target_prediction, PAIR_TARGET, PAIR_PREDICTION)) &&
           (are_weights_keyed ||
            plan_comparison(state, &state->target_weights, PAIR_TARGET, PAIR_WEIGHTS)) &&
           (may_reorder ||
            plan_comparison(state, &state->prediction_weights, PAIR_PREDICTION, PAIR_WEIGHTS));
}

/* Reads the values, the named ids and the fingerprints, in one pass over each file. */
static bool load_inputs(struct pairing_state *state)
{
    struct input inputs[PAIR_GROUPS + PAIR_ARRAY_COUNT];

    memcpy(inputs, state->pairing->inputs, PAIR_GROUPS * sizeof *inputs);
    for (size_t i = 0; i < PAIR_ARRAY_COUNT; i++)
        inputs[PAIR_GROUPS + i] = state->storage[i].fingerprints;
    if (!inputs_load(inputs, COUNT_OF(inputs), state->zone, state->error))
        return false;
    memcpy(state->pairing->inputs, inputs, PAIR_GROUPS * sizeof *inputs);
    for (size_t i = 0; i < PAIR_ARRAY_COUNT; i++)
        state->storage[i].fingerprints = inputs[PAIR_GROUPS + i];
    return true;
}

/* Groups have their own pass, because inputs_load converts all the ids that it reads to one type.
 */
static bool load_groups(struct pairing_state *state)
{
    const struct pairing *pairing = state->pairing;
    struct input *groups = &state->pairing->inputs[PAIR_GROUPS];
    const struct input *target = &pairing->inputs[PAIR_TARGET];

    if (!groups->file || groups->file == target->file)
        return inputs_load(groups, 1, state->zone, state->error);
    if (groups->file == pairing->inputs[PAIR_PREDICTION].file &&
        pairing->index_policy == INDEX_SEND)
        return fail(state->error, ERROR_ID_MISMATCH,
                    "the groups are in %s, whose rows align may reorder; groups are never "
                    "reordered, so pass a .npy file of them in the target's order, or omit align",
                    get_path(groups));
    if (target->file && target->file->has_undefined_order && !pairing->is_by_position)
        return fail(
            state->error, ERROR_ID_MISMATCH,
            "the rows of %s have no defined order, so the groups must be one of its columns",
            get_path(target));
    return inputs_load(groups, 1, state->zone, state->error);
}

static int compare_hashes(const void *left, const void *right)
{
    uint64_t a = *(const uint64_t *)left, b = *(const uint64_t *)right;

    return (a > b) - (a < b);
}

/* Each partition of a Dask frame stores an index that starts at 0. Such an index has no ids. */
static bool discard_repeating_index(struct pairing_state *state, struct input *input)
{
    const struct ids *ids = &input->ids;
    uint64_t *hashes = calloc(ids->count + 1, sizeof *hashes);
    bool has_duplicate = false;

    if (!hashes)
        return fail_out_of_memory(state->error);
    for (size_t i = 0; i < ids->count; i++)
        hashes[i] = hash_id(ids, i).bits[PRECISION_EXACT];
    qsort(hashes, ids->count, sizeof *hashes, compare_hashes);
    for (size_t i = 1; i < ids->count; i++)
        has_duplicate |= hashes[i - 1] == hashes[i];
    free(hashes);
    if (has_duplicate)
        input->ids = (struct ids){};
    return true;
}

/* Reads `columns` of `file` as ids that the user has not named. They are absent if `columns` is
 * empty or does not identify the rows. */
static bool load_inferred_ids(struct pairing_state *state, const struct compared_file *file,
                              struct column_range columns, struct input *ids)
{
    size_t *indexes = zone_allocate(state->zone, columns.count, sizeof *indexes);

    *ids = (struct input){.kind = INPUT_IDS, .columns = indexes, .column_count = columns.count};
    if (!indexes)
        return fail_out_of_memory(state->error);
    if (columns.count == 0)
        return true;
    for (size_t i = 0; i < columns.count; i++)
        indexes[i] = columns.first + i;
    ids->file = file->values->file;
    if (!inputs_load(ids, 1, state->zone, state->error)) {
        error_append(state->error, "; or name other ids with %sCOLUMN, or ignore them with %s",
                     state->pairing->key_syntax, state->pairing->position_syntax);
        return false;
    }
    return columns.first >= ids->file->index_count || file->values->from_text ||
           discard_repeating_index(state, ids);
}

/* Reads both indexes. If either has no ids, both are absent. */
static bool load_indexes(struct pairing_state *state, const struct row_comparison *comparison,
                         const struct column_match *match, struct input ids[static 2])
{
    for (size_t i = 0; i < 2; i++)
        if (!load_inferred_ids(state, comparison->files[i], match->columns[i], &ids[i]))
            return false;
    if (!ids_are_present(&ids[0].ids) || !ids_are_present(&ids[1].ids))
        ids[0].ids = ids[1].ids = (struct ids){};
    return ids_unify_types(&ids[0].ids, &ids[1].ids, state->zone, state->error);
}

/* Inputs of different lengths are left to the daemon, whose refusal states the lengths. */
static bool are_lengths_equal(const struct row_comparison *comparison)
{
    return comparison->files[0] && comparison->files[0]->values->array.shape.axes[0] ==
                                       comparison->files[1]->values->array.shape.axes[0];
}

static const struct column_match *find_id_conflict(const struct row_comparison *comparison)
{
    const struct column_match *match = row_comparison_find_conflict(comparison, ROLE_ID);

    return match ? match : row_comparison_find_conflict(comparison, ROLE_UNMATCHED_ID);
}

/* Hashes the set of the rows' pairs of an index id and a value of `column`. Returns false if the
 * column cannot be read as ids. */
static bool hash_indexed_column(const struct input *index, size_t column, uint64_t *hash)
{
    struct input values = {
        .kind = INPUT_IDS, .file = index->file, .columns = &column, .column_count = 1};
    msgpack_zone scratch;

    if (!msgpack_zone_init(&scratch, MSGPACK_ZONE_CHUNK_SIZE))
        return false;
    bool ok = inputs_load(&values, 1, &scratch, &(struct error){}) &&
              values.ids.count == index->ids.count;
    *hash = 0;
    for (size_t row = 0; ok && row < values.ids.count; row++) {
        struct fingerprint pair = {};
        fingerprint_add_row(&pair, hash_id(&index->ids, row));
        fingerprint_add_row(&pair, hash_id(&values.ids, row));
        *hash += pair.sequence[PRECISION_FLOAT32];
    }
    msgpack_zone_destroy(&scratch);
    return ok;
}

/* An index that was reset and then sorted is a permutation that identifies nothing, so aligning by
 * the indexes must also align the shared columns. */
static bool check_aligned_columns(const struct pairing_state *state)
{
    const struct row_comparison *comparison = &state->target_prediction;
    const struct input *indexes = &state->pairing->inputs[PAIR_TARGET_IDS];

    for (size_t i = 0; i < comparison->match_count; i++) {
        const struct column_match *match = &comparison->matches[i];
        uint64_t hashes[2];
        if (match->columns[0].first >= indexes->file->index_count &&
            row_comparison_is_reordered_key(comparison, match) &&
            hash_indexed_column(&indexes[0], match->columns[0].first, &hashes[0]) &&
            hash_indexed_column(&indexes[1], match->columns[1].first, &hashes[1]) &&
            hashes[0] != hashes[1])
            return fail_pair_conflict(state, match);
    }
    return true;
}

static bool check_prediction(struct pairing_state *state)
{
    struct pairing *pairing = state->pairing;
    const struct row_comparison *comparison = &state->target_prediction;
    const struct column_match *index = row_comparison_find_match(comparison, ROLE_INDEX), *conflict;
    struct input *ids = &pairing->inputs[PAIR_TARGET_IDS];

    if (!comparison->files[0])
        return true;
    if (are_lengths_equal(comparison) && (conflict = find_id_conflict(comparison)))
        return fail_pair_conflict(state, conflict);
    conflict = row_comparison_find_conflict(comparison, ROLE_INDEX);
    if (index && (conflict || pairing->index_policy == INDEX_SEND) &&
        !load_indexes(state, comparison, index, ids))
        return false;
    pairing->do_indexes_differ = conflict && ids_are_present(&ids->ids);
    if (!are_lengths_equal(comparison))
        return true;
    if (!index || !pairing->do_indexes_differ) {
        conflict = row_comparison_find_conflict(comparison, ROLE_SHARED);
        return !conflict || fail_pair_conflict(state, conflict);
    }
    for (enum pair_input i = PAIR_TARGET; i <= PAIR_PREDICTION; i++)
        if (compared_file_has_row_counter(state->files[i], index->columns[i]))
            return fail_row_counter(state, i);
    if (pairing->index_policy == INDEX_MUST_MATCH)
        return fail_pair_conflict(state, index);
    return pairing->index_policy != INDEX_SEND || check_aligned_columns(state);
}

static bool fail_weights_order(const struct pairing_state *state)
{
    error_append(state->error,
                 "; weights are never reordered, so write them in the target's order, or use %s "
                 "without a key if they are in that order",
                 state->pairing->position_syntax);
    return false;
}

static bool compare_weights(struct pairing_state *state, const struct row_comparison *comparison)
{
    if (!are_lengths_equal(comparison))
        return true;
    const struct column_match *conflict = find_id_conflict(comparison);
    const struct column_match *index = row_comparison_find_conflict(comparison, ROLE_INDEX);
    struct input ids[2];

    if (!conflict && index) {
        if (!load_indexes(state, comparison, index, ids))
            return false;
        conflict = ids_are_present(&ids[0].ids) ? index : nullptr;
    }
    if (!conflict && !(conflict = row_comparison_find_conflict(comparison, ROLE_SHARED)))
        return true;
    describe_conflict(comparison, conflict, state->error);
    return fail_weights_order(state);
}

/* Sets the ids of array `array` to the ids that its file has, unless it has ids already. */
static bool load_own_ids(struct pairing_state *state, enum pair_input array)
{
    const struct compared_file *file = state->files[array];
    struct input *ids = &state->pairing->inputs[PAIR_TARGET_IDS + array];

    if (!file || ids_are_present(&ids->ids))
        return true;
    if (select_optional_key(state, file, state->pairing->stored_key, ids)
            ? !inputs_load(ids, 1, state->zone, state->error)
            : !load_inferred_ids(state, file, compared_file_find_ids(file), ids))
        return false;
    if (ids->ids.count != (size_t)file->values->array.shape.axes[0])
        ids->ids = (struct ids){};
    return true;
}

/* Finds the ids of weights that do not have the key, if the columns of the weights and the target
 * have not been compared as ids. */
static bool infer_weights_ids(struct pairing_state *state)
{
    struct pairing *pairing = state->pairing;
    struct ids *ids = &pairing->inputs[PAIR_WEIGHTS_IDS].ids;

    if (state->files[PAIR_WEIGHTS] == state->files[PAIR_PREDICTION])
        *ids = pairing->inputs[PAIR_PREDICTION_IDS].ids;
    if (ids_are_present(ids) || pairing->is_by_position || pairing->are_ids_inferred ||
        row_comparison_find_match(&state->target_weights, ROLE_ID) ||
        row_comparison_find_match(&state->target_weights, ROLE_INDEX))
        return true;
    if (!load_own_ids(state, PAIR_WEIGHTS))
        return false;
    if (ids_are_row_counter(ids))
        *ids = (struct ids){};
    return true;
}

static bool check_weights(struct pairing_state *state)
{
    struct input *inputs = state->pairing->inputs;
    struct ids *target_ids = &inputs[PAIR_TARGET_IDS].ids;
    struct ids *weights_ids = &inputs[PAIR_WEIGHTS_IDS].ids;

    if (state->files[PAIR_WEIGHTS] == state->files[PAIR_TARGET])
        *weights_ids = (struct ids){};
    if (!state->files[PAIR_WEIGHTS] || state->files[PAIR_WEIGHTS] == state->files[PAIR_TARGET])
        return true;
    if (!compare_weights(state, &state->target_weights) ||
        (!state->pairing->do_indexes_differ &&
         !compare_weights(state, &state->prediction_weights)) ||
        (!ids_are_present(weights_ids) && !infer_weights_ids(state)))
        return false;
    if (!ids_are_present(weights_ids) || state->pairing->is_stored[PAIR_TARGET])
        return true;

    struct ids expected = *target_ids, actual = *weights_ids;
    *weights_ids = (struct ids){};
    if (!ids_unify_types(&expected, &actual, state->zone, state->error))
        return false;
    if (expected.count != actual.count || ids_find_difference(&expected, &actual) == actual.count)
        return true;
    error_set(state->error, ERROR_ID_MISMATCH,
              "the ids of the weights in %s differ from the target's, first at index %zu",
              get_path(&inputs[PAIR_WEIGHTS]), ids_find_difference(&expected, &actual));
    return fail_weights_order(state);
}

/* Only the daemon can compare the ids of a file with those of a stored array. The files have
 * been compared with the target, so its ids stand for theirs. */
static bool load_ids_for_daemon(struct pairing_state *state)
{
    return load_own_ids(state, PAIR_TARGET) &&
           (ids_are_present(&state->pairing->inputs[PAIR_TARGET_IDS].ids) ||
            (load_own_ids(state, PAIR_PREDICTION) && load_own_ids(state, PAIR_WEIGHTS)));
}

static bool check_unnamed_keys(struct pairing_state *state)
{
    for (size_t i = 0; state->pairing->unnamed_key_remedy && i < PAIR_ARRAY_COUNT; i++) {
        const struct ids *ids = &state->pairing->inputs[PAIR_TARGET_IDS + i].ids;
        struct compared_file *file = state->files[i];
        struct column_range candidate;
        if (!file || (ids_are_present(ids) && !ids_are_row_counter(ids)))
            continue;
        if (!compared_file_find_key_candidate(file, &candidate, state->zone, state->error))
            return false;
        if (candidate.count == 0)
            continue;
        error_set(state->error, ERROR_ID_MISMATCH, "column ");
        append_selector(state->error, file, candidate);
        error_append(state->error, " of %s may identify its rows, %s", get_path(file->values),
                     state->pairing->unnamed_key_remedy);
        return false;
    }
    return true;
}

bool pairing_read(struct pairing *pairing, const char *base_directory, msgpack_zone *zone,
                  struct error *error)
{
    struct pairing_state state = {.pairing = pairing, .zone = zone, .error = error};
    bool is_checked = !pairing->is_by_position;

    pairing->do_indexes_differ = false;
    pairing->are_ids_inferred = !pairing->key && !pairing->has_inline_ids &&
                                !pairing->inputs[PAIR_TARGET_IDS].spec &&
                                !pairing->inputs[PAIR_PREDICTION_IDS].spec;
    bool is_compared_by_daemon = is_checked && pairing->are_ids_inferred &&
                                 pairing_has_stored_array(pairing) && !pairing->lacks_stored_ids;
    return open_inputs(&state, base_directory) &&
           (!is_checked || (check_defined_order(&state) && plan_comparisons(&state))) &&
           load_inputs(&state) && load_groups(&state) && check_prediction(&state) &&
           check_weights(&state) &&
           (!is_compared_by_daemon || (load_ids_for_daemon(&state) && check_unnamed_keys(&state)));
}
