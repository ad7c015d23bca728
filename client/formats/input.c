#include "client/formats/input.h"

#include <unistd.h>

#include "client/formats/key_encoding.h"

static bool is_existing_path(const char *path)
{
    return strcmp(path, "-") == 0 || access(path, F_OK) == 0;
}

/* Sets *resolved_path and input->selector. Paths and column names may
 * both contain colons, so the path is the longest prefix that exists. */
static bool resolve_spec(struct input *input, const char *base_directory, msgpack_zone *zone,
                         const char **resolved_path, struct error *error)
{
    const char *spec = input->spec, *selector = nullptr;
    bool is_relative = base_directory && spec[0] != '/';
    size_t prefix_size = is_relative ? strlen(base_directory) + 1 : 0;
    size_t size = prefix_size + strlen(spec) + 1;
    char *path = zone_allocate(zone, size, 1), *colon;

    if (!path)
        return fail_out_of_memory(error);
    snprintf(path, size, "%s%s%s", is_relative ? base_directory : "", is_relative ? "/" : "", spec);
    char *spec_copy = path + prefix_size;
    while (!is_existing_path(path) && (colon = strrchr(spec_copy, ':'))) {
        *colon = '\0';
        selector = spec + (colon - spec_copy) + 1;
    }
    *resolved_path = path;
    input->selector = !input->column && selector && *selector ? selector : input->column;
    return true;
}

static msgpack_object make_string_object(struct slice text)
{
    return (msgpack_object){MSGPACK_OBJECT_STR, {.str = {(uint32_t)text.size, text.bytes}}};
}

/* Builds the wire form of the array, so that ids_decode applies the protocol's rules for ids. */
static bool convert_array_to_ids(struct input *input, msgpack_zone *zone, struct error *error)
{
    struct array array = input->array;

    input->array = (struct array){};
    if (array.shape.ndim != 1)
        return fail(error, ERROR_BAD_REQUEST, "the ids have shape %s; save them with shape (n,)",
                    format_shape(&array.shape).text);
    if (array.dtype == DTYPE_INT64 && (uintptr_t)array.data % sizeof(int64_t) == 0) {
        input->ids = (struct ids){.count = (size_t)array.shape.axes[0],
                                  .numbers = (const int64_t *)array.data};
        return true;
    }
    if (array.size > UINT32_MAX)
        return fail(error, ERROR_TOO_LARGE,
                    "the id array exceeds 4 GiB; save the ids as int64 or in a table");
    msgpack_object length = {MSGPACK_OBJECT_POSITIVE_INTEGER, {.i64 = array.shape.axes[0]}};
    msgpack_object_kv members[] = {
        {make_string_object(slice_from_string("type")),
         make_string_object(slice_from_string(dtype_get_type_string(array.dtype)))},
        {make_string_object(slice_from_string("shape")),
         {MSGPACK_OBJECT_ARRAY, {.array = {1, &length}}}},
        {make_string_object(slice_from_string("data")),
         make_string_object((struct slice){array.data, array.size})},
    };
    msgpack_object map = {MSGPACK_OBJECT_MAP, {.map = {COUNT_OF(members), members}}};
    return ids_decode(&map, zone, &input->ids, error);
}

static bool fail_in_file(const char *path, struct error *error)
{
    error_prefix(error, "%s", file_get_display_name(path));
    if (error->code == ERROR_NOT_FOUND)
        error->code = ERROR_BAD_REQUEST;
    return false;
}

/* Removes the first name from a list such as "a,b,c". Sets *list to nullptr after the last. */
static struct slice pop_name(const char **list)
{
    struct slice name = {*list, strcspn(*list, ",")};

    *list = name.bytes[name.size] ? name.bytes + name.size + 1 : nullptr;
    return slice_trim(name);
}

/* pandas writes an index level under an empty name, and reads it back as "Unnamed: 0". */
static bool is_index_name(struct slice name)
{
    static constexpr char prefix[] = "Unnamed: ";

    return name.size == 0 ||
           (name.size >= sizeof prefix && memcmp(name.bytes, prefix, sizeof prefix - 1) == 0);
}

static void reserve_index_columns(struct input_file *file)
{
    struct name_list *columns = &file->columns;

    while (file->format->is_table && !file->is_headerless &&
           file->index_count + 1 < columns->count &&
           is_index_name(columns->names[file->index_count]))
        file->index_count++;
    for (size_t i = 0; i < file->index_count; i++)
        columns->is_reserved[i] = true;
}

bool input_select_columns(struct input *input, msgpack_zone *zone, struct error *error)
{
    const struct input_file *file = input->file;
    const char *selector = input->selector;
    bool is_default_matrix = !selector && input->kind == INPUT_MATRIX && file->format->is_table;
    size_t *columns =
        zone_allocate(zone, selector ? strlen(selector) + 1 : file->columns.count, sizeof *columns);

    if (!columns)
        return fail_out_of_memory(error);
    input->columns = columns;
    /* Named columns must be listed, because two files may order them differently. */
    if (is_default_matrix && file->is_headerless) {
        for (size_t i = 0; i < file->columns.count; i++)
            if (!file->columns.is_reserved[i])
                columns[input->column_count++] = i;
        return true;
    }
    if (name_list_select(&file->columns, slice_from_string(selector), columns, error)) {
        input->column_count = 1;
        return true;
    }
    if (is_default_matrix)
        error_append(error, "; select several columns as FILE:A,B,C");
    if (!selector || !strchr(selector, ',') || error->code != ERROR_NOT_FOUND ||
        (input->kind != INPUT_IDS && !file->format->is_table))
        return false;
    while (selector)
        if (!name_list_select(&file->columns, pop_name(&selector), &columns[input->column_count++],
                              error))
            return false;
    return true;
}

/* Stores in `group` the inputs of `file`, and returns their count. Those with a selector come
 * first, so that a default selection excludes their columns. */
static size_t group_by_file(struct input *inputs, size_t count, const struct input_file *file,
                            struct input **group)
{
    size_t group_size = 0;

    for (int is_default = 0; is_default <= 1; is_default++)
        for (size_t i = 0; i < count; i++)
            if (inputs[i].file == file && is_default == !inputs[i].selector)
                group[group_size++] = &inputs[i];
    return group_size;
}

static bool open_file(struct input **inputs, size_t count, msgpack_zone *zone, struct error *error)
{
    struct input_file *file = inputs[0]->file;
    struct slice names[2 * INPUTS_MAX] = {};
    size_t name_count = 0;

    /* "a,b" may be one name or a list, so both "a,b" and "a" are expected. */
    for (size_t i = 0; i < count; i++) {
        const char *selector = inputs[i]->selector;
        if (selector)
            names[name_count++] = slice_from_string(selector);
        if (selector && strchr(selector, ','))
            names[name_count++] = pop_name(&selector);
    }
    if (!(file->format = file_format_open(&file->file, zone, error)) ||
        !file->format->open(file, names, name_count, zone, error))
        return false;
    reserve_index_columns(file);
    for (size_t i = 0; i < count; i++) {
        if (input_select_columns(inputs[i], zone, error))
            continue;
        if (file->is_headerless)
            error_append(error, ", and no header");
        return false;
    }
    return true;
}

/* Strings are hashed as text, so that they equal those of a table. */
static bool fingerprint_array(struct input *member, msgpack_zone *zone,
                              struct fingerprint *fingerprint)
{
    struct error ignored_error;

    if (!member->file->format->read(member->file, &member, 1, zone, &ignored_error))
        return false;
    if ((member->array.dtype != DTYPE_STR && member->array.dtype != DTYPE_BYTES) ||
        member->array.shape.ndim != 1)
        fingerprint_add_array(fingerprint, &member->array);
    else if (!convert_array_to_ids(member, zone, &ignored_error))
        return false;
    for (size_t row = 0; row < member->ids.count; row++)
        fingerprint_add_row(fingerprint, hash_id(&member->ids, row));
    return true;
}

/* Allocates the fingerprints. For an archive, also computes them, one array at a time. */
static bool begin_fingerprints(struct input *input, msgpack_zone *zone, struct error *error)
{
    input->fingerprints = zone_allocate(zone, input->column_count, sizeof *input->fingerprints);
    if (!input->fingerprints)
        return fail_out_of_memory(error);
    memset(input->fingerprints, 0, input->column_count * sizeof *input->fingerprints);
    for (size_t i = 0; !input->file->format->is_table && i < input->column_count; i++) {
        struct input member = {
            .file = input->file, .columns = &input->columns[i], .column_count = 1};
        msgpack_zone scratch;
        if (!msgpack_zone_init(&scratch, MSGPACK_ZONE_CHUNK_SIZE))
            return fail_out_of_memory(error);
        input->fingerprints[i].is_unreadable =
            !fingerprint_array(&member, &scratch, &input->fingerprints[i]);
        msgpack_zone_destroy(&scratch);
    }
    return true;
}

/* `components` are the inputs that have read each column of `input`. */
static bool combine_ids(struct input *input, struct input *components, msgpack_zone *zone,
                        struct error *error)
{
    struct ids ids[KEY_COLUMNS_MAX] = {};

    for (size_t i = 0; i < input->column_count; i++) {
        if (!ids_are_present(&components[i].ids) &&
            !convert_array_to_ids(&components[i], zone, error))
            return false;
        ids[i] = components[i].ids;
    }
    input->from_text = components[0].from_text;
    input->ids = ids[0];
    return input->column_count == 1 ||
           key_encode(ids, input->column_count, zone, &input->ids, error);
}

static bool read_file(struct input **inputs, size_t count, msgpack_zone *zone, struct error *error)
{
    const struct input_file *file = inputs[0]->file;
    struct input components[INPUTS_MAX] = {}, *reads[INPUTS_MAX];
    size_t component_count = 0, read_count = 0;

    for (size_t i = 0; i < count; i++) {
        struct input *input = inputs[i];
        size_t id_column_count = input->kind == INPUT_IDS ? input->column_count : 0;
        if (id_column_count > KEY_COLUMNS_MAX || read_count + id_column_count >= INPUTS_MAX)
            return fail(error, ERROR_BAD_REQUEST, "a key may have at most %zu columns, got %zu",
                        KEY_COLUMNS_MAX, id_column_count);
        if (input->kind == INPUT_FINGERPRINTS && !begin_fingerprints(input, zone, error))
            return false;
        if (input_has_values(input) ||
            (input->kind == INPUT_FINGERPRINTS && file->format->is_table))
            reads[read_count++] = input;
        for (size_t j = 0; j < id_column_count; j++) {
            struct input *component = reads[read_count++] = &components[component_count++];
            *component = *input;
            component->columns += j;
            component->column_count = 1;
        }
    }
    if (read_count > 0 && !file->format->read(file, reads, read_count, zone, error))
        return false;
    component_count = 0;
    for (size_t i = 0; i < count; i++) {
        if (inputs[i]->kind != INPUT_IDS)
            continue;
        if (!combine_ids(inputs[i], &components[component_count], zone, error))
            return false;
        component_count += inputs[i]->column_count;
    }
    return true;
}

/* Calls `process` once for each distinct file, with the inputs of that file. */
static bool process_files(struct input *inputs, size_t count,
                          bool (*process)(struct input **, size_t, msgpack_zone *, struct error *),
                          msgpack_zone *zone, struct error *error)
{
    struct input *group[INPUTS_MAX];

    if (count > INPUTS_MAX)
        return fail(error, ERROR_INTERNAL, "more than %zu inputs in one request", INPUTS_MAX);
    for (size_t i = 0; i < count; i++) {
        const struct input_file *file = inputs[i].file;
        if (file && group_by_file(inputs, i, file, group) == 0 &&
            !process(group, group_by_file(inputs, count, file, group), zone, error))
            return fail_in_file(file->file.path, error);
    }
    return true;
}

bool inputs_open(struct input *inputs, size_t count, const char *base_directory, msgpack_zone *zone,
                 struct error *error)
{
    for (struct input *input = inputs; input < inputs + count; input++) {
        const char *path;
        *input = (struct input){.spec = input->spec, .column = input->column, .kind = input->kind};
        if (!input->spec)
            continue;
        if (!resolve_spec(input, base_directory, zone, &path, error))
            return false;
        for (const struct input *earlier = inputs; earlier < input; earlier++)
            if (earlier->file && strcmp(earlier->file->file.path, path) == 0)
                input->file = earlier->file;
        if (input->file)
            continue;
        if (!(input->file = zone_allocate(zone, 1, sizeof *input->file)))
            return fail_out_of_memory(error);
        *input->file = (struct input_file){.file.path = path};
    }
    return process_files(inputs, count, open_file, zone, error);
}

bool inputs_load(struct input *inputs, size_t count, msgpack_zone *zone, struct error *error)
{
    if (!process_files(inputs, count, read_file, zone, error))
        return false;
    for (size_t i = 0; i < count; i++)
        for (size_t j = 0; j < i; j++)
            if (!ids_unify_types(&inputs[i].ids, &inputs[j].ids, zone, error))
                return false;
    return true;
}

bool inputs_read(struct input *inputs, size_t count, const char *base_directory, msgpack_zone *zone,
                 struct error *error)
{
    return inputs_open(inputs, count, base_directory, zone, error) &&
           inputs_load(inputs, count, zone, error);
}

bool metric_name_is_multi_output(struct slice names)
{
    return name_contains(names, slice_from_string("multi-output"));
}
