#include "daemon/recovery/advice.h"

static const struct advice advice_by_reason[REASON_COUNT] = {
    [REASON_SCORED] = {"pairscore computed this score under a strict contract.", nullptr},
    [REASON_RECOMPUTED] = {"pairscore recomputed this score from a trusted pair of retained "
                           "arrays, under a strict contract.",
                           nullptr},
    [REASON_UNAFFECTED_VERSION] = {"The metric version is registered as unaffected by "
                                   "broadcasting, and no evidence contradicts the score.",
                                   nullptr},
    [REASON_STRICT_INPUTS] = {"The logged target and prediction are float64 and have the same "
                              "shape, so they were compared row by row.",
                              nullptr},
    [REASON_ACCEPTED_INPUTS] =
        {"The logged target and prediction are floating-point arrays of the same shape, and the "
         "metric version accepts that shape and their dtypes.",
         nullptr},
    [REASON_RETAINED_PAIR] =
        {"The inputs may have been broadcast or averaged by batch, but a trusted pair of arrays is "
         "retained, so the score can be recomputed.",
         "Recompute it with the adapters that it needs, and publish the replacement."},
    [REASON_UNPAIRED_SHAPES] =
        {"The logged target and prediction shapes differ, so they were not compared row by row, "
         "and there is no trusted pair to recompute from.",
         "Amend it with a trusted pair, or with the normalization that the original code applied; "
         "or rerun the evaluation and supersede it."},
    [REASON_UNTRUSTED_PAIR] = {"A pair of arrays is retained, but there is no evidence that this "
                               "score was computed from it.",
                               "Amend it with both logged digests, or with trusted=true if you can "
                               "confirm that these arrays were its inputs."},
    [REASON_NO_EVIDENCE] =
        {"The metric version is affected, and there are no logged shapes and no usable pair of "
         "arrays. The score may be correct, but it cannot be verified.",
         "Amend it with the logged shapes and dtypes or with a trusted pair; or rerun the "
         "evaluation and supersede it."},
    [REASON_RETRACTED] = {"The score was permanently retracted.", nullptr},
    [REASON_CONFLICTING_EVIDENCE] =
        {"The evidence for this score is inconsistent.",
         "Determine which logged fact or retained file is wrong, and amend it."},
    [REASON_UNKNOWN_VERSION] =
        {"The metric version is missing or not registered, so it is unknown whether it could "
         "broadcast.",
         "Register the version as affected or unaffected; if it is missing, amend metric_version."},
    [REASON_CONTRADICTED] = {"The metric version or the logged inputs indicate a valid score, but "
                             "other evidence contradicts that.",
                             "Amend the incorrect fact, or retract the score. If it has a trusted "
                             "pair, you can recompute it by id, with a reason."},
    [REASON_OUTSIDE_CONTRACT] =
        {"The logged shape or a logged dtype is outside the contract. Arithmetic on small or "
         "unsigned integers may have overflowed.",
         "If both are floating-point and their precision is sufficient, register the version as "
         "accepting column or widen; otherwise amend it with a trusted pair, or with the "
         "normalization that the original code applied."},
    [REASON_INCOMPLETE_EVIDENCE] =
        {"Only some of the input shapes and dtypes are logged.",
         "Amend it with both shapes and both dtypes, or with a trusted pair."},
    [REASON_SOURCE_IN_DOUBT] =
        {"The pair that this score was recomputed from is not trusted, was changed, conflicts with "
         "the logged facts or does not explain the original score; or the original was retracted.",
         "Correct the evidence of the original score and recompute it again. If the pair is "
         "correct, recompute the original by id, with a reason."},
    [REASON_UNCONFIRMED_VERSION] =
        {"The score relies on its metric version, but the code that ran may differ from that "
         "version, for example by uncommitted changes.",
         "Amend it with version_confirmed=true if that version is what ran; otherwise with the "
         "logged shapes and dtypes, or with a trusted pair."},
};

struct advice advice_get(enum reason reason)
{
    static const struct advice refusal_advice = {
        "The request was refused, so no score was computed.",
        "Correct the input as described in the note, and score it again."};

    return advice_by_reason[reason].explanation ? advice_by_reason[reason] : refusal_advice;
}
