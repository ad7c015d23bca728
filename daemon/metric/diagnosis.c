#include "daemon/metric/diagnosis.h"

#include <math.h>
#include <stdlib.h>

#include "daemon/metric/all_pairs.h"
#include "daemon/metric/broadcast.h"
#include "daemon/metric/moments.h"
#include "daemon/metric/score.h"
#include "daemon/metric/validation.h"

/* Predictions have collapsed if the target's variance is at least this multiple of theirs. */
constexpr unsigned COLLAPSE_VARIANCE_RATIO = 1000;

static void add_finding(struct diagnosis *diagnosis, const char *code, const char *text)
{
    diagnosis->findings[diagnosis->finding_count++] = (struct finding){code, text};
}

static void add_shape_findings(struct diagnosis *diagnosis, const struct metric_input *input)
{
    uint64_t residual_count, target_count, prediction_count;

    if (diagnosis->is_broadcastable && shape_count_elements(&input->target.shape, &target_count) &&
        shape_count_elements(&input->prediction.shape, &prediction_count) &&
        (!shape_count_elements(&diagnosis->broadcast_shape, &residual_count) ||
         residual_count > target_count || residual_count > prediction_count))
        add_finding(
            diagnosis, "broadcasts",
            "These shapes broadcast: prediction - target compares values from different "
            "rows, and its mean square is a plausible number that is not the paired error.");
}

static void add_id_findings(struct diagnosis *diagnosis, const struct pair_view *pair,
                            bool has_id_mismatch)
{
    if (has_id_mismatch)
        add_finding(diagnosis, "ids_differ",
                    "The ids do not match one to one, so the paired value matches rows by position "
                    "and may compare different observations.");
    else if (pair->prediction_rows)
        add_finding(diagnosis, "rows_reordered",
                    "The ids are the same but in another order. The paired value matches rows by "
                    "id; code that matches them by position compares different observations.");
}

static void add_value_findings(struct diagnosis *diagnosis, const struct moments *moments)
{
    struct number target_squares =
        compute_total_squares(moments->target_sum, moments->target_squares, moments->count);
    struct number prediction_squares =
        compute_total_squares(moments->prediction_sum, moments->prediction_squares, moments->count);
    struct number threshold = number_multiply(
        prediction_squares, number_make_count(moments->count.pool, COLLAPSE_VARIANCE_RATIO));
    bool is_target_constant = mpq_sgn(target_squares.exact) == 0;
    bool has_collapsed = !is_target_constant && mpq_cmp(threshold.exact, target_squares.exact) <= 0;

    if (diagnosis->n == 1)
        add_finding(
            diagnosis, "single_observation",
            "With one observation the paired and all-pairs values are always equal, so "
            "this data would hide a broadcasting bug. Test with two or more distinct rows.");
    else if (is_target_constant)
        add_finding(diagnosis, "constant_target",
                    "The target is constant, so the paired and all-pairs values are equal and this "
                    "data would hide a broadcasting bug. Test with a non-constant target.");
    else if (diagnosis->paired == diagnosis->all_pairs && isfinite(diagnosis->paired))
        add_finding(diagnosis, "values_agree",
                    "The predictions are constant or uncorrelated with the target, so the paired "
                    "and all-pairs values are equal and this data would hide a broadcasting bug.");
    if (has_collapsed)
        add_finding(diagnosis, "collapsed_predictions",
                    "The predictions have collapsed to a nearly constant value, while the target "
                    "varies. The all-pairs loss is minimized by predicting the target's mean, so "
                    "check whether the model was trained on it. If so, it needs retraining, not "
                    "only rescoring.");
}

static bool compute_residuals_and_gradients(struct diagnosis *diagnosis,
                                            const struct pair_view *pair,
                                            const struct moments *moments, msgpack_zone *zone,
                                            struct error *error)
{
    size_t n = pair->row_count;
    double *residuals = zone_allocate(zone, n * n + 2 * n, sizeof *residuals);
    struct block_buffer buffer;

    if (!residuals)
        return fail_out_of_memory(error);
    double *paired_gradient = residuals + n * n, *all_pairs_gradient = paired_gradient + n;
    double target_mean = number_round(number_divide(moments->target_sum, moments->count));
    struct block block = pair_view_read_block(pair, 0, 0, &buffer);
    for (size_t i = 0; i < n; i++) {
        for (size_t j = 0; j < n; j++)
            residuals[i * n + j] = block.prediction[i] - block.target[j];
        paired_gradient[i] = 2 * (block.prediction[i] - block.target[i]) / (double)n;
        all_pairs_gradient[i] = 2 * (block.prediction[i] - target_mean) / (double)n;
    }
    diagnosis->residuals = residuals;
    diagnosis->paired_gradient = paired_gradient;
    diagnosis->all_pairs_gradient = all_pairs_gradient;
    return true;
}

/* `input` must be valid. An overflow is not a failure, and stores infinity. */
static bool compute_paired_score(const struct metric_input *input, msgpack_zone *zone,
                                 double *score, struct error *error)
{
    struct contract_list list = {1, contract_get_default()};
    struct metric_refusal refusal;
    struct metric_result result;

    bool is_scored = metric_score(&list, input, zone, &result, &refusal);
    *score = is_scored ? result.scores[0].score : INFINITY;
    return is_scored || refusal.error.code == ERROR_SCORE_OVERFLOW ||
           fail(error, refusal.error.code, "%s", refusal.error.message);
}

/* Applies all adapters and ignores mismatched ids. If the pair is still invalid, succeeds without
 * setting has_values. diagnosis->paired must already be set unless the pair was refused. */
static bool diagnose_values(struct diagnosis *diagnosis, struct metric_input input,
                            msgpack_zone *zone, struct error *error)
{
    const struct contract *contract = contract_get_default();
    struct rational_pool pool = {};
    struct moments moments;
    struct rows rows;
    double *storage;
    struct pair_view pair;
    bool ok = true;

    input.adapt = ADAPTERS_ALL;
    bool has_id_mismatch = !try_validate_pair(contract, &input, zone, &pair);
    if (has_id_mismatch) {
        input.target_ids = input.prediction_ids = (struct ids){};
        if (!try_validate_pair(contract, &input, zone, &pair))
            return true;
    }
    if (pair.row_count > ALL_PAIRS_ROWS_MAX)
        return true;

    if (!pair_view_read_rows(&pair, 0, &rows, &storage))
        return fail_out_of_memory(error);
    if (moments_compute(&moments, &rows, &pool)) {
        diagnosis->has_values = true;
        diagnosis->n = pair.row_count;
        diagnosis->all_pairs =
            number_round(number_divide(moments_sum_all_pairs_squares(&moments),
                                       number_multiply(moments.count, moments.count)));
        if (diagnosis->is_refused)
            ok = compute_paired_score(&input, zone, &diagnosis->paired, error);
        if (ok && pair.row_count <= DIAGNOSIS_ROWS_MAX)
            ok = compute_residuals_and_gradients(diagnosis, &pair, &moments, zone, error);
        add_id_findings(diagnosis, &pair, has_id_mismatch);
        add_value_findings(diagnosis, &moments);
    }
    rational_pool_free(&pool);
    free(storage);
    return ok;
}

bool metric_diagnose(const struct metric_input *input, msgpack_zone *zone,
                     struct diagnosis *diagnosis, struct error *error)
{
    const struct error *refusal = &diagnosis->refusal.error;
    struct contract_list list = {1, contract_get_default()};
    struct metric_input unadapted = *input;
    struct metric_result result;

    *diagnosis = (struct diagnosis){};
    unadapted.adapt = 0;
    diagnosis->is_refused = !metric_score(&list, &unadapted, zone, &result, &diagnosis->refusal);
    if (diagnosis->is_refused && !error_code_is_refusal(refusal->code))
        return fail(error, refusal->code, "%s", refusal->message);
    if (!diagnosis->is_refused)
        diagnosis->paired = result.scores[0].score;
    diagnosis->is_broadcastable = broadcast_shapes(&input->prediction.shape, &input->target.shape,
                                                   &diagnosis->broadcast_shape);
    add_shape_findings(diagnosis, input);
    return diagnose_values(diagnosis, *input, zone, error);
}
