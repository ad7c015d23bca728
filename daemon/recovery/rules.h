/* rules.h: classifies an imported score by its evidence. docs/recovery.md numbers the rules.
 * All functions are pure, so any thread may call them. */
#ifndef DAEMON_RECOVERY_RULES_H
#define DAEMON_RECOVERY_RULES_H

#include "daemon/base/reason.h"

/* Any change to the classification of stored facts needs a new revision and a new migration. */
constexpr int RULES_REVISION = 2;

/* The name that the ledger records for `revision`, from 1 to RULES_REVISION. It is static. */
struct slice rules_get_name(int revision);

struct input_facts {
    struct array_metadata logged;   /* The array that the original code received. */
    struct array_metadata retained; /* The array that was saved, possibly flattened. */
    bool from_text;                 /* Saved as a text column, which loses the dtype and shape. */
};

struct facts {
    int revision; /* An upgrade checks the stored statuses against the revision that set them. */

    double score;
    double lowest, highest; /* The range of the metric, inclusive. */
    /* The magnitude of the terms that cancel in a score near 0, or 0 if the metric has none. */
    double cancellation_scale;
    bool has_contract, is_multi_output, has_all_pairs_form;

    bool is_version_known, is_version_affected, is_version_unconfirmed;
    unsigned version_accepts; /* The adapters that rule 6 may apply. */

    struct input_facts target, prediction;
    struct optional_integer n;
    struct optional_shape residual_shape;
    unsigned normalization; /* The adapters that the original code applied itself. */

    bool is_trust_granted, is_trust_revoked;
    bool are_values_dropped;
    struct optional_real pair_score; /* Unknown if no adapters make the pair pass the contract. */
    struct optional_real all_pairs, batch_means, batch_all_pairs;

    /* From the import's amendments. */
    bool is_pair_disowned; /* Trust was revoked for this pair, and not only for an earlier one. */
    bool was_miscomputed;  /* rules_is_miscomputed was true at some time. */
};

/* Returns the reason of the first rule that matches. */
enum reason rules_classify(const struct facts *facts);

/* Whether a pair was retained and is trusted, explicitly or because both logged digests match it.
 * Dropping the values does not change the result. */
bool rules_is_pair_trusted(const struct facts *facts);

/* Returns the first formula that gives the imported score from the retained pair, within the
 * tolerance for its dtypes or after rounding to the score's number of significant digits. */
enum explains rules_explain_score(const struct facts *facts);

/* Whether the retained pair gives the imported score only by a formula other than the paired one.
 */
bool rules_is_miscomputed(const struct facts *facts);

/* Whether nothing but a declaration connects the retained pair to the imported score: no formula
 * gives the score, and the logged digests do not both match. */
bool rules_is_unexplained(const struct facts *facts);

/* These return a static, user-facing description of the conflict (rule 1) or the contradiction
 * (rule 3), or nullptr if there is none. */
const char *rules_find_conflict(const struct facts *facts);
const char *rules_find_contradiction(const struct facts *facts);

#endif
