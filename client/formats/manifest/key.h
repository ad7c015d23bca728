/* key.h: the keys of a manifest row, which the user documentation calls fields. */
#ifndef CLIENT_FORMATS_MANIFEST_KEY_H
#define CLIENT_FORMATS_MANIFEST_KEY_H

#include "schema/error.h"

enum key_id {
    KEY_ID,
    KEY_SCORE,
    KEY_METRIC,
    KEY_METRIC_VERSION,
    KEY_EVALUATION,
    KEY_RECORDED_AT,
    KEY_LABELS,
    KEY_N,
    KEY_TARGET_SHAPE,
    KEY_PREDICTION_SHAPE,
    KEY_RESIDUAL_SHAPE,
    KEY_TARGET_DTYPE,
    KEY_PREDICTION_DTYPE,
    KEY_TARGET_SHA256,
    KEY_PREDICTION_SHA256,
    KEY_NORMALIZATION,
    KEY_BATCH_SIZE,
    KEY_VERSION_CONFIRMED,
    KEY_TRUSTED,
    KEY_KEY,
    KEY_BY_POSITION,

    /* The next two groups each have RETAINED_INPUT_COUNT keys, in the same order. */
    KEY_TARGET_FILE,
    KEY_PREDICTION_FILE,
    KEY_WEIGHTS_FILE,
    KEY_TARGET_IDS_FILE,
    KEY_PREDICTION_IDS_FILE,

    KEY_TARGET,
    KEY_PREDICTION,
    KEY_WEIGHTS,
    KEY_TARGET_IDS,
    KEY_PREDICTION_IDS,

    KEY_TARGET_FROM_TEXT,
    KEY_PREDICTION_FROM_TEXT,
    KEY_COUNT,

    KEY_SINGLE_LABEL, /* "label.NAME". It has no entry in manifest_key_definitions. */
};

constexpr size_t RETAINED_INPUT_COUNT = KEY_TARGET - KEY_TARGET_FILE;

enum value_type {
    VALUE_STRING,   /* Any text, including "NA". A JSON integer is converted to its digits. */
    VALUE_UNPARSED, /* Text or a JSON list, which the daemon parses. */
    VALUE_DOUBLE,
    VALUE_UNSIGNED,
    VALUE_BOOL,
    VALUE_LABELS,
    VALUE_INPUT_SPEC,
    VALUE_LIST,
};

struct key_definition {
    const char *name;
    enum value_type type;
};

extern const struct key_definition manifest_key_definitions[KEY_COUNT];

struct manifest_key {
    enum key_id id;
    struct slice label_name; /* For KEY_SINGLE_LABEL. Borrowed from the parsed name. */
};

/* Parses `name`, ignoring case, spaces, hyphens and underscores. With `allow_implicit_label`, an
 * unknown name is a label unless it may be a mistyped key. The error message lists the keys. */
[[nodiscard]] bool manifest_key_parse(struct slice name, bool allow_implicit_label,
                                      struct manifest_key *key, struct error *error);

#endif
