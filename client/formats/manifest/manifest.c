#include "client/formats/manifest/manifest.h"

#include <regex.h>

#include "client/formats/file_format.h"
#include "client/formats/manifest/import_row.h"
#include "client/formats/manifest/template.h"

struct manifest {
    msgpack_zone *zone; /* Owns the file's contents, the reader and the templates. */
    const char *path;
    bool skips_empty_scores;
    struct key_template *templates, *score_template;
    size_t template_count;
    struct record_reader *reader;
    struct manifest_key *header_keys; /* One for each member, or nullptr without a header. */
    struct import_row import_row;
};

/* The key of a member that is not imported. */
constexpr enum key_id KEY_IGNORED = KEY_COUNT;

static bool parse_templates(struct manifest *manifest, const struct manifest_options *options,
                            struct error *error)
{
    manifest->templates =
        zone_allocate(manifest->zone, options->template_count, sizeof *manifest->templates);
    if (!manifest->templates)
        return fail_out_of_memory(error);
    for (size_t i = 0; i < options->template_count; i++) {
        struct key_template *parsed = &manifest->templates[manifest->template_count++];

        if (!template_parse(options->templates[i], manifest->zone, parsed, error)) {
            error_prefix(error, "--set %s", options->templates[i]);
            return false;
        }
        if (parsed->key.id == KEY_SCORE)
            manifest->score_template = parsed;
        /* Experiment trackers record the commit, but not uncommitted changes. */
        if (parsed->key.id == KEY_METRIC_VERSION && template_find_first_column(parsed).bytes)
            manifest->import_row.is_version_unconfirmed_by_default = true;
    }
    return true;
}

static bool has_template(const struct manifest *manifest, struct manifest_key key)
{
    for (size_t i = 0; i < manifest->template_count; i++) {
        struct manifest_key other = manifest->templates[i].key;
        if (other.id == key.id &&
            (key.id != KEY_SINGLE_LABEL || slice_equals(other.label_name, key.label_name)))
            return true;
    }
    return false;
}

static bool is_template_column(const struct manifest *manifest, struct slice name)
{
    for (size_t i = 0; i < manifest->template_count; i++)
        if (template_uses_column(&manifest->templates[i], name))
            return true;
    return false;
}

/* A file whose score comes from a template was written by another tool. Its one-word columns, such
 * as `n` or `target`, may match a key by coincidence, but `target_shape` is evidence. */
static bool is_unambiguous_key(enum key_id id)
{
    return id == KEY_ID || id == KEY_SINGLE_LABEL || strchr(manifest_key_definitions[id].name, '_');
}

static bool parse_member_key(const struct manifest *manifest, struct slice name,
                             struct manifest_key *key, struct error *error)
{
    bool is_export = manifest->score_template;
    bool is_key = manifest_key_parse(name, !is_export, key, error);

    if (!is_key && !is_export && !is_template_column(manifest, name))
        return false;
    if (!is_key || has_template(manifest, *key)) {
        key->id = KEY_IGNORED;
        return true;
    }
    if (!is_export || is_unambiguous_key(key->id))
        return true;
    const char *key_name = manifest_key_definitions[key->id].name;
    return fail(error, ERROR_BAD_REQUEST,
                "the column \"%.*s\" may or may not be the field %s; use it with --set "
                "'%s={%.*s}', or ignore it with --set %s=",
                SLICE_ARGS(name), key_name, key_name, SLICE_ARGS(name), key_name);
}

static bool is_key_name(struct slice name, enum key_id id)
{
    struct manifest_key key;
    struct error ignored_error; /* parse_member_key reports it. */

    return manifest_key_parse(name, true, &key, &ignored_error) && key.id == id;
}

static bool is_score_column(const void *context, struct slice name)
{
    const struct manifest *manifest = context;

    return manifest->score_template ? template_uses_column(manifest->score_template, name)
                                    : is_key_name(name, KEY_SCORE);
}

static void append_member_names(const struct record *record, struct error *error)
{
    for (size_t i = 0; i < record->member_count; i++)
        error_append(error, "%s\"%.*s\"", i ? ", " : ". The columns are ",
                     SLICE_ARGS(record->members[i].name));
}

static bool check_required_key(const struct manifest *manifest, const struct record *record,
                               enum key_id id, struct error *error)
{
    const char *name = manifest_key_definitions[id].name;

    for (size_t i = 0; i < record->member_count; i++)
        if (is_key_name(record->members[i].name, id))
            return true;
    if (has_template(manifest, (struct manifest_key){.id = id}))
        return true;
    error_set(error, ERROR_BAD_REQUEST,
              "there is no column \"%s\"; add one, or compute it with --set '%s={COLUMN}'", name,
              name);
    append_member_names(record, error);
    return false;
}

static bool check_template_columns(const struct manifest *manifest, struct error *error)
{
    for (size_t i = 0; i < manifest->template_count; i++) {
        struct slice column = template_find_unknown_column(&manifest->templates[i]);

        if (column.bytes) {
            error_set(error, ERROR_BAD_REQUEST, "--set %.*s: there is no column {%.*s}",
                      SLICE_ARGS(manifest->templates[i].name), SLICE_ARGS(column));
            append_member_names(&manifest->reader->header, error);
            return false;
        }
    }
    return true;
}

static bool parse_header(struct manifest *manifest, struct error *error)
{
    const struct record *header = &manifest->reader->header;
    struct manifest_key *keys = zone_allocate(manifest->zone, header->member_count, sizeof *keys);

    if (!keys)
        return fail_out_of_memory(error);
    for (size_t i = 0; i < manifest->template_count; i++)
        template_note_columns(&manifest->templates[i], header);
    bool ok = check_template_columns(manifest, error) &&
              check_required_key(manifest, header, KEY_ID, error) &&
              check_required_key(manifest, header, KEY_SCORE, error);
    for (size_t i = 0; ok && i < header->member_count; i++)
        ok = parse_member_key(manifest, header->members[i].name, &keys[i], error);
    if (!ok)
        error_prefix(error, "line %zu", header->line);
    manifest->header_keys = keys;
    return ok;
}

static bool open_reader(struct manifest *manifest, struct error *error)
{
    const struct key_template *score = manifest->score_template;
    const struct slice default_names[] = {slice_from_string("id"), slice_from_string("score")};
    bool has_score_column = score && score->token_count == 1 && score->tokens[0].is_column;
    const struct record_options options = {
        .expected_names = has_score_column ? &score->tokens[0].text : default_names,
        .expected_name_count = has_score_column ? 1 : COUNT_OF(default_names),
        .determines_decimal_mark = is_score_column,
        .context = manifest,
    };
    struct file file = {.path = manifest->path, .is_manifest = true};
    const struct file_format *format = file_format_open(&file, manifest->zone, error);

    if (!format || !format->open_records(&file, &options, manifest->zone, &manifest->reader, error))
        return false;
    manifest->import_row.decimal_mark = manifest->reader->decimal_mark;
    return !manifest->reader->header.line || parse_header(manifest, error);
}

static bool matches_pattern(const char *text, const char *pattern)
{
    regex_t regex;

    if (regcomp(&regex, pattern, REG_EXTENDED | REG_ICASE | REG_NOSUB) != 0)
        return false;
    bool matches = regexec(&regex, text, 0, nullptr, 0) == 0;
    regfree(&regex);
    return matches;
}

/* The default metric is MSE, but an export has a column for every metric of a run. */
static bool check_score_metric(const struct manifest *manifest, struct error *error)
{
    const struct key_template *score = manifest->score_template;
    struct slice column = score ? template_find_first_column(score) : (struct slice){};

    if (!column.bytes)
        return true;
    for (size_t i = 0; i < manifest->template_count; i++)
        if (manifest->templates[i].key.id == KEY_METRIC && manifest->templates[i].token_count > 0)
            return true;
    const char *name = zone_copy_slice(manifest->zone, column).bytes;
    if (!name)
        return fail_out_of_memory(error);
    return (matches_pattern(name, "(^|[^a-z])(mse|mean.?squared.?error)([^a-z]|$)") &&
            !matches_pattern(name, "root|sqrt")) ||
           fail(error, ERROR_BAD_REQUEST,
                "the name of the score column \"%s\" does not denote MSE; specify its metric with "
                "--set metric=METRIC, such as mse, r2 or other:NAME",
                name);
}

static bool init_manifest(struct manifest *manifest, const char *path,
                          const struct manifest_options *options, struct error *error)
{
    const char *slash = strrchr(path, '/');

    if (!manifest || !(manifest->zone = msgpack_zone_new(MSGPACK_ZONE_CHUNK_SIZE)))
        return fail_out_of_memory(error);
    manifest->path = zone_copy_slice(manifest->zone, slice_from_string(path)).bytes;
    manifest->import_row.trust_by_default = options->trust_by_default;
    manifest->skips_empty_scores = options->skips_empty_scores;
    if (slash)
        manifest->import_row.base_directory =
            zone_copy_slice(manifest->zone, (struct slice){path, (size_t)(slash - path)}).bytes;
    if (!manifest->path || (slash && !manifest->import_row.base_directory))
        return fail_out_of_memory(error);
    return parse_templates(manifest, options, error) && open_reader(manifest, error) &&
           check_score_metric(manifest, error);
}

struct manifest *manifest_open(const char *path, const struct manifest_options *options,
                               struct error *error)
{
    struct manifest *manifest = calloc(1, sizeof *manifest);

    if (init_manifest(manifest, path, options, error))
        return manifest;
    error_prefix(error, "%s", file_get_display_name(path));
    manifest_close(manifest);
    return nullptr;
}

static bool add_value(struct manifest *manifest, struct manifest_key key,
                      const struct record_member *member, struct error *error)
{
    if (key.id == KEY_IGNORED ||
        (member->value ? import_row_add_json(&manifest->import_row, key, member->value, error)
                       : import_row_add_text(&manifest->import_row, key, member->text, error)))
        return true;
    error_prefix(error, "%.*s", SLICE_ARGS(member->name));
    return false;
}

static bool add_members(struct manifest *manifest, const struct record *record, struct error *error)
{
    for (size_t i = 0; i < record->member_count; i++) {
        struct manifest_key key;

        if (manifest->header_keys)
            key = manifest->header_keys[i];
        else if (!parse_member_key(manifest, record->members[i].name, &key, error))
            return false;
        if (!add_value(manifest, key, &record->members[i], error))
            return false;
    }
    return true;
}

static bool add_template_values(struct manifest *manifest, const struct record *record,
                                struct error *error)
{
    for (size_t i = 0; i < manifest->template_count; i++) {
        struct key_template *key_template = &manifest->templates[i];
        struct record_member member;

        template_note_columns(key_template, record);
        if (!template_expand(key_template, record, manifest->import_row.zone, &member, error) ||
            !add_value(manifest, key_template->key, &member, error))
            return false;
    }
    return true;
}

/* Leaves *map absent if the row is skipped. */
static bool encode_record(struct manifest *manifest, const struct record *record, struct slice *map,
                          struct error *error)
{
    struct import_row *row = &manifest->import_row;
    bool ok = import_row_begin(row, error) && add_members(manifest, record, error) &&
              add_template_values(manifest, record, error);

    if (ok && !import_row_has_score(row))
        ok = manifest->skips_empty_scores ||
             (check_required_key(manifest, record, KEY_SCORE, error) &&
              fail(error, ERROR_BAD_REQUEST,
                   "score: the value is missing; correct the row, or skip such rows with "
                   "--skip-empty"));
    else if (ok)
        ok = import_row_finish(row, map, error);
    if (!ok)
        error_prefix(error, "line %zu", record->line);
    return ok;
}

static bool read_row(struct manifest *manifest, struct manifest_row *row, struct error *error)
{
    for (*row = (struct manifest_row){};; row->skipped_count++) {
        struct record record = {.progress = 1};

        if (!manifest->reader->read(manifest->reader, &record, error))
            return false;
        row->line = record.line;
        row->progress = record.progress;
        if (!record.line) /* Without a header, only the end shows that no row has a column. */
            return check_template_columns(manifest, error);
        if (!encode_record(manifest, &record, &row->map, error))
            return false;
        if (row->map.bytes)
            return true;
    }
}

bool manifest_read_row(struct manifest *manifest, struct manifest_row *row, struct error *error)
{
    if (read_row(manifest, row, error))
        return true;
    error_prefix(error, "%s", file_get_display_name(manifest->path));
    return false;
}

void manifest_rewind(struct manifest *manifest)
{
    manifest->reader->rewind(manifest->reader);
}

void manifest_close(struct manifest *manifest)
{
    if (!manifest)
        return;
    import_row_close(&manifest->import_row);
    msgpack_zone_free(manifest->zone);
    free(manifest);
}
