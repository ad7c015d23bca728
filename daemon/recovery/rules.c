#include "daemon/recovery/rules.h"

#include <float.h>
#include <math.h>
#include <stdio.h>

#include "schema/adapter.h"

/* For matches_score. The tolerances are relative. */
constexpr double TOLERANCE = 1e-5;
constexpr double TOLERANCE_16_BIT = 1e-2;
/* They apply to at least this fraction of `cancellation_scale`, because the rounding error of a
 * score that results from cancellation does not shrink with the score. */
constexpr double CANCELLATION_FRACTION = 0.1;
constexpr int SIGNIFICANT_DIGITS_MIN = 2;

struct slice rules_get_name(int revision)
{
    static const char *const names[RULES_REVISION] = {"recovery-rules-v1", "recovery-rules-v2"};

    return slice_from_string(names[revision - 1]);
}

static bool is_column(const struct shape *shape)
{
    return shape->ndim == 2 && shape->axes[1] == 1;
}

static struct shape squeeze_column(struct shape shape)
{
    if (is_column(&shape))
        shape.ndim = 1;
    return shape;
}

/* Compares shapes, treating a first axis of AXIS_ANY as a wildcard. */
static bool is_shape_compatible(struct shape logged, const struct shape *actual)
{
    if (logged.ndim > 0 && actual->ndim > 0 &&
        (logged.axes[0] == AXIS_ANY || actual->axes[0] == AXIS_ANY))
        logged.axes[0] = actual->axes[0];
    return shape_equals(&logged, actual);
}

static struct optional_integer get_first_axis(const struct optional_shape *shape)
{
    bool is_known = shape->is_known && shape->value.ndim > 0 && shape->value.axes[0] != AXIS_ANY;

    return (struct optional_integer){is_known, shape->value.axes[0]};
}

static bool is_retained(const struct input_facts *input)
{
    return input->retained.sha256.is_known;
}

static bool has_matching_digest(const struct input_facts *input)
{
    return is_retained(input) && !input->from_text &&
           digest_equals(&input->logged.sha256, &input->retained.sha256);
}

static bool has_shape_conflict(const struct input_facts *input)
{
    const struct shape *logged = &input->logged.shape.value,
                       *retained = &input->retained.shape.value;
    bool may_be_flattened = input->from_text || has_matching_digest(input);

    return is_retained(input) && input->logged.shape.is_known &&
           !is_shape_compatible(*logged, retained) &&
           !(may_be_flattened && is_shape_compatible(squeeze_column(*logged), retained));
}

static bool has_dtype_conflict(const struct input_facts *input)
{
    return is_retained(input) && !input->from_text && input->logged.dtype &&
           input->logged.dtype != input->retained.dtype;
}

static bool has_digest_conflict(const struct input_facts *input)
{
    return is_retained(input) && !input->from_text && input->logged.sha256.is_known &&
           !has_matching_digest(input);
}

static bool has_length_conflict(const struct facts *facts, const struct optional_shape *shape)
{
    struct optional_integer length = get_first_axis(shape);

    return facts->n.is_known && length.is_known && length.value != facts->n.value;
}

const char *rules_find_conflict(const struct facts *facts)
{
    if (has_shape_conflict(&facts->target))
        return "The logged target shape differs from that of the retained array.";
    if (has_shape_conflict(&facts->prediction))
        return "The logged prediction shape differs from that of the retained array.";
    if (has_dtype_conflict(&facts->target))
        return "The logged target dtype differs from that of the retained array.";
    if (has_dtype_conflict(&facts->prediction))
        return "The logged prediction dtype differs from that of the retained array.";
    if (has_digest_conflict(&facts->target))
        return "The logged target digest differs from that of the retained array.";
    if (has_digest_conflict(&facts->prediction))
        return "The logged prediction digest differs from that of the retained array.";
    if (has_length_conflict(facts, &facts->target.logged.shape) ||
        has_length_conflict(facts, &facts->target.retained.shape))
        return "The logged n differs from the length of the target.";
    return nullptr;
}

static bool has_retained_pair(const struct facts *facts)
{
    return is_retained(&facts->target) && is_retained(&facts->prediction);
}

static bool has_matching_digests(const struct facts *facts)
{
    return has_matching_digest(&facts->target) && has_matching_digest(&facts->prediction);
}

bool rules_is_pair_trusted(const struct facts *facts)
{
    return has_retained_pair(facts) && !facts->is_trust_revoked &&
           (facts->is_trust_granted || has_matching_digests(facts));
}

static bool is_16_bit_float(const struct input_facts *input)
{
    enum dtype dtype = input->logged.dtype ? input->logged.dtype : input->retained.dtype;

    return dtype == DTYPE_FLOAT16 || dtype == DTYPE_BFLOAT16;
}

static double round_to_digits(double value, int digits)
{
    char text[32];

    snprintf(text, sizeof text, "%.*e", digits - 1, value);
    return strtod(text, nullptr);
}

static bool matches_score(const struct facts *facts, struct optional_real computed)
{
    double exact = computed.value;
    double tolerance = is_16_bit_float(&facts->target) || is_16_bit_float(&facts->prediction)
                           ? TOLERANCE_16_BIT
                           : TOLERANCE;
    double magnitude_min =
        facts->revision < 2 ? 0 : CANCELLATION_FRACTION * facts->cancellation_scale;
    int digits = SIGNIFICANT_DIGITS_MIN;

    if (!computed.is_known || !isfinite(facts->score))
        return false;
    if (fabs(facts->score - exact) <= tolerance * fmax(fabs(exact), magnitude_min))
        return true;
    while (digits < DBL_DECIMAL_DIG && round_to_digits(facts->score, digits) != facts->score)
        digits++;
    return round_to_digits(exact, digits) == facts->score;
}

enum explains rules_explain_score(const struct facts *facts)
{
    if (matches_score(facts, facts->pair_score))
        return EXPLAINS_PAIRED;
    if (matches_score(facts, facts->all_pairs))
        return EXPLAINS_ALL_PAIRS;
    if (matches_score(facts, facts->batch_means))
        return EXPLAINS_BATCH_MEANS;
    if (matches_score(facts, facts->batch_all_pairs))
        return EXPLAINS_BATCH_ALL_PAIRS;
    return EXPLAINS_NEITHER;
}

bool rules_is_miscomputed(const struct facts *facts)
{
    enum explains explains = rules_explain_score(facts);

    return explains != EXPLAINS_PAIRED && explains != EXPLAINS_NEITHER;
}

bool rules_is_unexplained(const struct facts *facts)
{
    return rules_explain_score(facts) == EXPLAINS_NEITHER && !has_matching_digests(facts);
}

static bool is_confirmed_by_trusted_pair(const struct facts *facts)
{
    return rules_is_pair_trusted(facts) && matches_score(facts, facts->pair_score);
}

static struct optional_integer get_observation_count(const struct facts *facts)
{
    struct optional_integer logged = get_first_axis(&facts->target.logged.shape);

    if (facts->n.is_known)
        return facts->n;
    return logged.is_known ? logged : get_first_axis(&facts->target.retained.shape);
}

static bool is_residual_paired(const struct facts *facts)
{
    const struct shape *residual = &facts->residual_shape.value;
    const struct array_metadata *target =
        facts->target.logged.shape.is_known ? &facts->target.logged : &facts->target.retained;
    struct optional_integer n = get_observation_count(facts),
                            row_count = get_first_axis(&facts->residual_shape);

    if (!facts->residual_shape.is_known)
        return true;
    if (n.is_known && row_count.is_known && row_count.value != n.value)
        return false;
    if (!facts->is_multi_output)
        return squeeze_column(*residual).ndim == 1;
    return residual->ndim == 2 &&
           (!target->shape.is_known || is_shape_compatible(*residual, &target->shape.value));
}

/* Returns NaN if the shape is not fully known. A double cannot overflow. */
static double count_elements(const struct optional_shape *shape)
{
    double count = shape->is_known ? 1 : NAN;

    for (int i = 0; shape->is_known && i < shape->value.ndim; i++) {
        if (shape->value.axes[i] == 0)
            return 0;
        count *= shape->value.axes[i] == AXIS_ANY ? NAN : (double)shape->value.axes[i];
    }
    return count;
}

static bool have_different_sizes(const struct array_metadata *a, const struct array_metadata *b)
{
    return islessgreater(count_elements(&a->shape), count_elements(&b->shape));
}

static const char *find_size_contradiction(const struct facts *facts)
{
    double prediction_count = count_elements(&facts->prediction.logged.shape);

    if ((facts->n.is_known && facts->n.value == 0) || prediction_count == 0 ||
        count_elements(&facts->target.logged.shape) == 0 ||
        count_elements(&facts->residual_shape) == 0)
        return "The logged n or a logged shape has no elements.";
    if (have_different_sizes(&facts->target.logged, &facts->prediction.logged))
        return "The logged target and prediction have different numbers of elements.";
    if (facts->n.is_known && fmod(prediction_count, (double)facts->n.value) > 0)
        return "The logged prediction shape does not have the logged n rows.";
    return nullptr;
}

static const char *find_pair_contradiction(const struct facts *facts)
{
    bool is_ignored = facts->revision < 2 ? !rules_is_pair_trusted(facts) : facts->is_pair_disowned;

    if (!has_retained_pair(facts) || is_ignored)
        return nullptr;
    if (!facts->has_contract)
        return have_different_sizes(&facts->target.retained, &facts->prediction.retained)
                   ? "The retained target and prediction have different numbers of elements."
                   : nullptr;
    if (!facts->pair_score.is_known)
        return "The retained pair fails the contract, even with adapters.";
    if (!matches_score(facts, facts->pair_score))
        return "The score of the retained pair differs from the imported score.";
    return nullptr;
}

/* An unrelated pair is unlikely to give the score by any formula, so no amendment dismisses one
 * that does. */
static const char *find_formula_contradiction(const struct facts *facts)
{
    if (rules_is_miscomputed(facts))
        return "The retained pair gives the imported score only by broadcasting or as a mean over "
               "batches.";
    if (facts->was_miscomputed && !is_confirmed_by_trusted_pair(facts))
        return "Before an amendment, a retained pair gave the imported score only by broadcasting "
               "or as a mean over batches.";
    if (facts->has_all_pairs_form && facts->pair_score.is_known && !facts->all_pairs.is_known &&
        !matches_score(facts, facts->pair_score))
        return "The broadcast score of the retained pair is unknown, and may be the imported "
               "score.";
    return nullptr;
}

const char *rules_find_contradiction(const struct facts *facts)
{
    const char *contradiction = nullptr;

    if (!isfinite(facts->score) || facts->score < facts->lowest || facts->score > facts->highest)
        return "The score is not finite or is outside the range of its metric.";
    if (!is_residual_paired(facts))
        return "The logged residual shape does not have one residual per observation.";
    if (facts->revision < 2)
        return find_pair_contradiction(facts);
    if (fabs(facts->score) == DBL_MAX)
        return "The score is the largest float64, which MLflow stores in place of an infinity.";
    if ((contradiction = find_size_contradiction(facts)) ||
        (contradiction = find_formula_contradiction(facts)))
        return contradiction;
    return find_pair_contradiction(facts);
}

/* Returns the shape and dtype that `input` would have after `adapters`. */
static struct array_metadata apply_adapters(const struct facts *facts, struct array_metadata input,
                                            unsigned adapters)
{
    if (adapters & ADAPTER_COLUMN && !facts->is_multi_output)
        input.shape.value = squeeze_column(input.shape.value);
    if (adapters & ADAPTER_WIDEN && (dtype_is_float(input.dtype) || dtype_is_integer(input.dtype)))
        input.dtype = DTYPE_FLOAT64;
    return input;
}

static bool have_equal_shapes(const struct array_metadata *a, const struct array_metadata *b)
{
    return a->shape.is_known && b->shape.is_known && shape_equals(&a->shape.value, &b->shape.value);
}

static bool are_inputs_strict(const struct facts *facts, struct array_metadata target,
                              struct array_metadata prediction)
{
    const struct shape *shape = &target.shape.value;

    return have_equal_shapes(&target, &prediction) &&
           shape->ndim == (facts->is_multi_output ? 2 : 1) && shape->axes[0] != 0 &&
           shape->axes[shape->ndim - 1] != 0 && target.dtype == DTYPE_FLOAT64 &&
           prediction.dtype == DTYPE_FLOAT64;
}

/* Rules 4 to 6: returns the reason why the original code cannot have broadcast, or REASON_NONE. */
static enum reason find_valid_reason(const struct facts *facts, const struct array_metadata *target,
                                     const struct array_metadata *prediction)
{
    if (!facts->is_version_affected)
        return REASON_UNAFFECTED_VERSION;
    if (are_inputs_strict(facts, *target, *prediction))
        return REASON_STRICT_INPUTS;
    if (have_equal_shapes(target, prediction) && dtype_is_float(target->dtype) &&
        dtype_is_float(prediction->dtype) &&
        are_inputs_strict(facts, apply_adapters(facts, *target, facts->version_accepts),
                          apply_adapters(facts, *prediction, facts->version_accepts)))
        return REASON_ACCEPTED_INPUTS;
    return REASON_NONE;
}

static bool is_wrapping_integer(enum dtype dtype)
{
    return dtype_is_integer(dtype) && dtype != DTYPE_INT32 && dtype != DTYPE_INT64;
}

/* Whether the original subtraction or square may have overflowed. */
static bool may_have_wrapped(const struct facts *facts, enum dtype target, enum dtype prediction)
{
    return facts->revision >= 2 && is_wrapping_integer(target) && is_wrapping_integer(prediction) &&
           (facts->is_trust_revoked || !matches_score(facts, facts->pair_score));
}

static bool is_batch_mean(const struct facts *facts)
{
    return (matches_score(facts, facts->batch_means) ||
            matches_score(facts, facts->batch_all_pairs)) &&
           !matches_score(facts, facts->pair_score) && !matches_score(facts, facts->all_pairs);
}

enum reason rules_classify(const struct facts *facts)
{
    struct array_metadata target =
        apply_adapters(facts, facts->target.logged, facts->normalization);
    struct array_metadata prediction =
        apply_adapters(facts, facts->prediction.logged, facts->normalization);
    bool has_both_shapes = target.shape.is_known && prediction.shape.is_known;
    bool is_recomputable =
        rules_is_pair_trusted(facts) && facts->pair_score.is_known && !facts->are_values_dropped;

    if (rules_find_conflict(facts))
        return REASON_CONFLICTING_EVIDENCE;
    if (!facts->is_version_known)
        return REASON_UNKNOWN_VERSION;
    if (is_recomputable && is_batch_mean(facts))
        return REASON_RETAINED_PAIR;

    enum reason valid_reason = find_valid_reason(facts, &target, &prediction);
    bool needs_confirmation =
        valid_reason && facts->is_version_unconfirmed && !is_confirmed_by_trusted_pair(facts);
    if (needs_confirmation) /* Only rule 5 does not depend on the version. */
        valid_reason =
            are_inputs_strict(facts, target, prediction) ? REASON_STRICT_INPUTS : REASON_NONE;
    if (valid_reason && rules_find_contradiction(facts))
        return REASON_CONTRADICTED;
    if (valid_reason)
        return may_have_wrapped(facts, target.dtype, prediction.dtype) ? REASON_OUTSIDE_CONTRACT
                                                                       : valid_reason;
    if (is_recomputable)
        return REASON_RETAINED_PAIR;
    if (has_both_shapes && !have_equal_shapes(&target, &prediction))
        return REASON_UNPAIRED_SHAPES;
    if (needs_confirmation)
        return REASON_UNCONFIRMED_VERSION;
    if (has_both_shapes && target.dtype && prediction.dtype)
        return REASON_OUTSIDE_CONTRACT;
    if (target.shape.is_known || prediction.shape.is_known)
        return REASON_INCOMPLETE_EVIDENCE;
    if (facts->has_contract && has_retained_pair(facts) && !rules_is_pair_trusted(facts) &&
        !facts->are_values_dropped)
        return REASON_UNTRUSTED_PAIR;
    return REASON_NO_EVIDENCE;
}
