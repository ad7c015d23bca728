/* pairing.h: reads the inputs of one score, and decides how their rows are paired.
 *
 * Rows are paired by the ids that the user names, and otherwise by position, unless the files
 * contradict that (row_order.h). A pandas index may align rows, but a row counter never does.
 * docs/files.md has the rules. */
#ifndef CLIENT_FORMATS_PAIRING_H
#define CLIENT_FORMATS_PAIRING_H

#include "client/formats/input.h"

enum pair_input {
    PAIR_TARGET,
    PAIR_PREDICTION,
    PAIR_WEIGHTS,
    PAIR_TARGET_IDS, /* The ids of input i are input PAIR_TARGET_IDS + i. */
    PAIR_PREDICTION_IDS,
    PAIR_WEIGHTS_IDS,
    PAIR_GROUPS, /* In the file of the target or the prediction, or in a file without ids. */
    PAIR_INPUT_COUNT
};

constexpr size_t PAIR_ARRAY_COUNT = PAIR_TARGET_IDS;

/* What is done with the pandas indexes of the target and the prediction. */
enum index_policy {
    INDEX_MUST_MATCH,
    INDEX_SEND_IF_DIFFERENT, /* So that the daemon records the refusal. */
    INDEX_SEND,              /* For the `align` adapter. */
};

struct pairing {
    /* The caller sets `spec`, `column` and `kind` of the inputs that are files, except for
     * PAIR_WEIGHTS_IDS. pairing_read sets their results, and the ids to send to the daemon. */
    struct input inputs[PAIR_INPUT_COUNT];

    const char *key;                  /* The id columns of every file, or nullptr. */
    bool is_by_position;              /* Ids that the user does not name are ignored. */
    bool has_inline_ids;              /* The caller sends ids that are not in a file. */
    bool is_stored[PAIR_ARRAY_COUNT]; /* The array is in the ledger, which may also have its ids. */
    bool lacks_stored_ids;  /* No stored array has ids, so there are none to compare with. */
    const char *stored_key; /* The columns from which the stored ids were read, or nullptr. */
    /* If set, a file is refused if it has no ids but a column that may be a key, because nothing
     * can be compared with that column. The message ends with this text. */
    const char *unnamed_key_remedy;
    enum index_policy index_policy;
    const char *key_syntax;      /* For messages: the text before a key, such as "--key ". */
    const char *position_syntax; /* For messages, such as "--by-position". */

    /* The results. */
    bool are_ids_inferred; /* The user named no ids, so any that are present were detected. */
    bool do_indexes_differ;
};

/* Fails with id_mismatch if the rows cannot be paired, and otherwise as inputs_read does. If an
 * array is stored, returns each file's own ids, for the daemon to compare. */
[[nodiscard]] bool pairing_read(struct pairing *pairing, const char *base_directory,
                                msgpack_zone *zone, struct error *error);

bool pairing_has_stored_array(const struct pairing *pairing);

#endif
