#include "daemon/metric/controls.h"

#include "daemon/metric/score.h"

static bool run_control(const struct definition *definition, const struct control *control,
                        msgpack_zone *zone, struct error *error)
{
    struct contract contract = {definition, control->parameter,
                                .is_weighted = control->weights.dtype != DTYPE_NONE,
                                .is_multi_output = control->is_multi_output};
    struct contract_list list = {1, &contract};
    struct metric_input input = {control->target, control->prediction, control->weights,
                                 .adapt = control->adapt};
    struct metric_refusal refusal;
    struct metric_result result;

    bool is_scored = metric_score(&list, &input, zone, &result, &refusal);
    if (is_scored ? !control->refusal && result.scores[0].score == control->score
                  : refusal.error.code == control->refusal)
        return true;
    return fail(error, ERROR_INTERNAL, "release control \"%s\" of %s failed: expected %s, got: %s",
                control->name, contract_format_name(&contract).text,
                control->refusal ? error_code_get_name(control->refusal)
                                 : format_double(control->score).text,
                is_scored ? format_double(result.scores[0].score).text : refusal.error.message);
}

bool controls_run_all(size_t *passed_count, struct error *error)
{
    msgpack_zone zone;
    bool ok = true;

    if (!msgpack_zone_init(&zone, MSGPACK_ZONE_CHUNK_SIZE))
        return fail_out_of_memory(error);
    *passed_count = 0;
    for (size_t i = 0; ok && definition_get(i); i++) {
        const struct definition *definition = definition_get(i);
        for (size_t j = 0; ok && j < definition->control_count; j++) {
            ok = run_control(definition, &definition->controls[j], &zone, error);
            *passed_count += ok;
            msgpack_zone_clear(&zone);
        }
    }
    msgpack_zone_destroy(&zone);
    return ok;
}
