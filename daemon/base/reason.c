#include "daemon/base/reason.h"

static const char *const status_strings[STATUS_COUNT] = {
    [STATUS_VALID] = "valid",
    [STATUS_RECOMPUTABLE] = "recomputable",
    [STATUS_QUARANTINED] = "quarantined",
    [STATUS_HOLD] = "hold",
};

static const char *const reason_strings[REASON_COUNT] = {
    [REASON_SCORED] = "scored",
    [REASON_RECOMPUTED] = "recomputed",
    [REASON_UNAFFECTED_VERSION] = "unaffected_version",
    [REASON_STRICT_INPUTS] = "strict_inputs",
    [REASON_ACCEPTED_INPUTS] = "accepted_inputs",
    [REASON_RETAINED_PAIR] = "retained_pair",
    [REASON_UNPAIRED_SHAPES] = "unpaired_shapes",
    [REASON_UNTRUSTED_PAIR] = "untrusted_pair",
    [REASON_NO_EVIDENCE] = "no_evidence",
    [REASON_RETRACTED] = "retracted",
    [REASON_CONFLICTING_EVIDENCE] = "conflicting_evidence",
    [REASON_UNKNOWN_VERSION] = "unknown_version",
    [REASON_CONTRADICTED] = "contradicted",
    [REASON_OUTSIDE_CONTRACT] = "outside_contract",
    [REASON_INCOMPLETE_EVIDENCE] = "incomplete_evidence",
    [REASON_SOURCE_IN_DOUBT] = "source_in_doubt",
    [REASON_BAD_SHAPE] = "bad_shape",
    [REASON_EMPTY] = "empty",
    [REASON_LENGTH_MISMATCH] = "length_mismatch",
    [REASON_BAD_DTYPE] = "bad_dtype",
    [REASON_NOT_FINITE] = "not_finite",
    [REASON_BAD_WEIGHTS] = "bad_weights",
    [REASON_ID_MISMATCH] = "id_mismatch",
    [REASON_UNDEFINED_SCORE] = "undefined_score",
    [REASON_SCORE_OVERFLOW] = "score_overflow",
    [REASON_INTERNAL] = "internal",
    [REASON_UNCONFIRMED_VERSION] = "unconfirmed_version",
};

const struct enum_names status_names = {status_strings, STATUS_COUNT};
const struct enum_names reason_names = {reason_strings, REASON_COUNT};

enum status reason_get_status(enum reason reason)
{
    static constexpr enum status statuses[REASON_COUNT] = {
        [REASON_SCORED] = STATUS_VALID,
        [REASON_RECOMPUTED] = STATUS_VALID,
        [REASON_UNAFFECTED_VERSION] = STATUS_VALID,
        [REASON_STRICT_INPUTS] = STATUS_VALID,
        [REASON_ACCEPTED_INPUTS] = STATUS_VALID,
        [REASON_RETAINED_PAIR] = STATUS_RECOMPUTABLE,
        [REASON_UNPAIRED_SHAPES] = STATUS_QUARANTINED,
        [REASON_UNTRUSTED_PAIR] = STATUS_QUARANTINED,
        [REASON_NO_EVIDENCE] = STATUS_QUARANTINED,
        [REASON_RETRACTED] = STATUS_QUARANTINED,
        [REASON_CONFLICTING_EVIDENCE] = STATUS_HOLD,
        [REASON_UNKNOWN_VERSION] = STATUS_HOLD,
        [REASON_CONTRADICTED] = STATUS_HOLD,
        [REASON_OUTSIDE_CONTRACT] = STATUS_HOLD,
        [REASON_INCOMPLETE_EVIDENCE] = STATUS_HOLD,
        [REASON_SOURCE_IN_DOUBT] = STATUS_HOLD,
        [REASON_UNCONFIRMED_VERSION] = STATUS_HOLD,
    };

    return statuses[reason];
}

uint64_t status_get_reasons(enum status status)
{
    uint64_t reasons = 0;

    for (enum reason reason = REASON_SCORED; reason < REASON_COUNT; reason++)
        if (reason_get_status(reason) == status)
            reasons |= REASON_BIT(reason);
    return reasons;
}

uint64_t get_artifact_reasons(void)
{
    return (REASON_BIT(REASON_COUNT) - REASON_BIT(REASON_SCORED)) &
           ~status_get_reasons(STATUS_NONE);
}

enum reason reason_from_error_code(enum error_code code)
{
    int index = slice_find_index(slice_from_string(error_code_get_name(code)), reason_strings,
                                 REASON_COUNT);

    return index < 0 ? REASON_NONE : (enum reason)index;
}
