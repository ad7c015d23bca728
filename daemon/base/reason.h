/* reason.h: artifact statuses and their reasons. Each reason maps to exactly one status. */
#ifndef DAEMON_BASE_REASON_H
#define DAEMON_BASE_REASON_H

#include "daemon/base/field.h"

enum status : unsigned {
    STATUS_NONE,
    STATUS_VALID,
    STATUS_RECOMPUTABLE,
    STATUS_QUARANTINED,
    STATUS_HOLD,
    STATUS_COUNT
};

/* The ledger's index stores these values in six bits. Append new reasons at the end. */
enum reason : unsigned {
    REASON_NONE,
    REASON_SCORED,
    REASON_RECOMPUTED,
    REASON_UNAFFECTED_VERSION,
    REASON_STRICT_INPUTS,
    REASON_ACCEPTED_INPUTS,
    REASON_RETAINED_PAIR,
    REASON_UNPAIRED_SHAPES,
    REASON_UNTRUSTED_PAIR,
    REASON_NO_EVIDENCE,
    REASON_RETRACTED,
    REASON_CONFLICTING_EVIDENCE,
    REASON_UNKNOWN_VERSION,
    REASON_CONTRADICTED,
    REASON_OUTSIDE_CONTRACT,
    REASON_INCOMPLETE_EVIDENCE,
    REASON_SOURCE_IN_DOUBT,

    /* A refusal has its error code as the reason, and no status. */
    REASON_BAD_SHAPE,
    REASON_EMPTY,
    REASON_LENGTH_MISMATCH,
    REASON_BAD_DTYPE,
    REASON_NOT_FINITE,
    REASON_BAD_WEIGHTS,
    REASON_ID_MISMATCH,
    REASON_UNDEFINED_SCORE,
    REASON_SCORE_OVERFLOW,
    REASON_INTERNAL,

    /* Ledger format 2. */
    REASON_UNCONFIRMED_VERSION,
    REASON_COUNT
};

/* Which formula reproduces an imported score from its retained pair. */
enum explains : unsigned {
    EXPLAINS_UNKNOWN,
    EXPLAINS_PAIRED,
    EXPLAINS_ALL_PAIRS,
    EXPLAINS_BATCH_MEANS,
    EXPLAINS_BATCH_ALL_PAIRS,
    EXPLAINS_NEITHER,
    EXPLAINS_COUNT
};

static_assert(REASON_COUNT <= 64, "a set of reasons must fit in a uint64_t");
#define REASON_BIT(reason) (UINT64_C(1) << (reason))

extern const struct enum_names status_names, reason_names;

enum status reason_get_status(enum reason reason);

/* Returns the REASON_BIT mask of the reasons with `status`. STATUS_NONE selects the refusals. */
uint64_t status_get_reasons(enum status status);

/* Returns the REASON_BIT mask of all reasons that have a status. */
uint64_t get_artifact_reasons(void);

/* Returns REASON_NONE for an error that is not recorded as a refusal. */
enum reason reason_from_error_code(enum error_code code);

#endif
