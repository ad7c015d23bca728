#include "client/formats/manifest/key.h"

#include <ctype.h>
#include <strings.h>

#include "schema/limits.h"

const struct key_definition manifest_key_definitions[KEY_COUNT] = {
    [KEY_ID] = {"id", VALUE_STRING},
    [KEY_SCORE] = {"score", VALUE_DOUBLE},
    [KEY_METRIC] = {"metric", VALUE_STRING},
    [KEY_METRIC_VERSION] = {"metric_version", VALUE_STRING},
    [KEY_EVALUATION] = {"evaluation", VALUE_STRING},
    [KEY_RECORDED_AT] = {"recorded_at", VALUE_UNPARSED},
    [KEY_LABELS] = {"labels", VALUE_LABELS},
    [KEY_N] = {"n", VALUE_UNSIGNED},
    [KEY_TARGET_SHAPE] = {"target_shape", VALUE_UNPARSED},
    [KEY_PREDICTION_SHAPE] = {"prediction_shape", VALUE_UNPARSED},
    [KEY_RESIDUAL_SHAPE] = {"residual_shape", VALUE_UNPARSED},
    [KEY_TARGET_DTYPE] = {"target_dtype", VALUE_UNPARSED},
    [KEY_PREDICTION_DTYPE] = {"prediction_dtype", VALUE_UNPARSED},
    [KEY_TARGET_SHA256] = {"target_sha256", VALUE_UNPARSED},
    [KEY_PREDICTION_SHA256] = {"prediction_sha256", VALUE_UNPARSED},
    [KEY_NORMALIZATION] = {"normalization", VALUE_UNPARSED},
    [KEY_BATCH_SIZE] = {"batch_size", VALUE_UNSIGNED},
    [KEY_VERSION_CONFIRMED] = {"version_confirmed", VALUE_BOOL},
    [KEY_TRUSTED] = {"trusted", VALUE_BOOL},
    [KEY_KEY] = {"key", VALUE_STRING},
    [KEY_BY_POSITION] = {"by_position", VALUE_BOOL},
    [KEY_TARGET_FILE] = {"target_file", VALUE_INPUT_SPEC},
    [KEY_PREDICTION_FILE] = {"prediction_file", VALUE_INPUT_SPEC},
    [KEY_WEIGHTS_FILE] = {"weights_file", VALUE_INPUT_SPEC},
    [KEY_TARGET_IDS_FILE] = {"target_ids_file", VALUE_INPUT_SPEC},
    [KEY_PREDICTION_IDS_FILE] = {"prediction_ids_file", VALUE_INPUT_SPEC},
    [KEY_TARGET] = {"target", VALUE_LIST},
    [KEY_PREDICTION] = {"prediction", VALUE_LIST},
    [KEY_WEIGHTS] = {"weights", VALUE_LIST},
    [KEY_TARGET_IDS] = {"target_ids", VALUE_LIST},
    [KEY_PREDICTION_IDS] = {"prediction_ids", VALUE_LIST},
    [KEY_TARGET_FROM_TEXT] = {"target_from_text", VALUE_BOOL},
    [KEY_PREDICTION_FROM_TEXT] = {"prediction_from_text", VALUE_BOOL},
};

static bool is_word_separator(char character)
{
    return character == '_' || character == '-' || character == ' ';
}

static bool is_key_name(struct slice name, const char *key_name)
{
    for (size_t i = 0; i < name.size; i++) {
        if (is_word_separator(name.bytes[i]))
            continue;
        key_name += *key_name == '_';
        if (!*key_name || tolower((unsigned char)name.bytes[i]) != *key_name)
            return false;
        key_name++;
    }
    return !*key_name;
}

/* Whether the Levenshtein distance, ignoring the case of `name`, is at most `distance`. */
static bool is_within_edit_distance(const char *name, const char *key_name, int distance)
{
    while (*key_name && tolower((unsigned char)*name) == *key_name) {
        name++;
        key_name++;
    }
    if (!*name && !*key_name)
        return true;
    return distance > 0 &&
           ((*name && is_within_edit_distance(name + 1, key_name, distance - 1)) ||
            (*key_name && is_within_edit_distance(name, key_name + 1, distance - 1)) ||
            (*name && *key_name && is_within_edit_distance(name + 1, key_name + 1, distance - 1)));
}

/* Accepting a mistyped key as a label would drop a fact that determines the score's status. */
static bool may_be_mistyped_key(struct slice name)
{
    static const char *const key_fragments[] = {"metric",   "version",  "shape",  "dtype",
                                                "sha256",   "trust",    "target", "pred",
                                                "normaliz", "normalis", "_file"};
    char terminated_name[NAME_BYTES_MAX + 1];

    if (name.size == 0 || !slice_copy_to_buffer(name, terminated_name, sizeof terminated_name))
        return true;
    for (size_t i = 0; i < COUNT_OF(key_fragments); i++)
        if (strcasestr(terminated_name, key_fragments[i]))
            return true;
    for (enum key_id id = 0; id < KEY_COUNT; id++) {
        const char *key_name = manifest_key_definitions[id].name;
        /* `patch_size` is a common label, and omitting `batch_size` makes no score valid. */
        int distance = strlen(key_name) > strlen("score") && id != KEY_BATCH_SIZE ? 2 : 0;
        if (is_within_edit_distance(terminated_name, key_name, distance))
            return true;
    }
    return false;
}

/* Returns the NAME of "label.NAME", "labels.NAME", "Label: NAME" or "label_NAME", else nothing. */
static struct slice parse_label_name(struct slice name)
{
    size_t offset = strlen("label");

    if (name.size <= offset || strncasecmp(name.bytes, "label", offset) != 0)
        return (struct slice){};
    offset += tolower((unsigned char)name.bytes[offset]) == 's';
    if (offset == name.size)
        return (struct slice){};
    char separator = name.bytes[offset++];
    if (!is_word_separator(separator) && separator != '.' && separator != ':')
        return (struct slice){};
    return slice_trim((struct slice){name.bytes + offset, name.size - offset});
}

bool manifest_key_parse(struct slice name, bool allow_implicit_label, struct manifest_key *key,
                        struct error *error)
{
    name = slice_trim(name);
    *key = (struct manifest_key){KEY_SINGLE_LABEL, parse_label_name(name)};
    if (key->label_name.size)
        return true;
    for (key->id = 0; key->id < KEY_COUNT; key->id++)
        if (is_key_name(name, manifest_key_definitions[key->id].name))
            return true;
    *key = (struct manifest_key){KEY_SINGLE_LABEL, name};
    if (allow_implicit_label && !may_be_mistyped_key(name))
        return true;
    error_set(error, ERROR_BAD_REQUEST,
              "\"%.*s\" is not a field; rename it \"label.%.*s\" to store it as a label, or use "
              "one of ",
              SLICE_ARGS(name), SLICE_ARGS(name));
    for (enum key_id id = 0; id < KEY_TARGET; id++)
        error_append(error, "%s%s", id ? ", " : "", manifest_key_definitions[id].name);
    return false;
}
