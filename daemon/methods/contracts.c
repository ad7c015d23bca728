/* contracts: describes the metrics, adapters and status reasons of this build. */
#include <math.h>
#include <stdio.h>

#include "daemon/base/encode.h"
#include "daemon/methods/handler.h"
#include "daemon/recovery/advice.h"
#include "daemon/service/scoring.h"

struct contracts_job {
    struct metric_selection metric;
};

static void pack_joined(msgpack_packer *packer, const char *first, const char *second,
                        const char *third)
{
    char text[1024];

    snprintf(text, sizeof text, "%s%s%s", first, second, third);
    pack_string(packer, text);
}

static msgpack_packer *pack_key(msgpack_packer *packer, const char *key)
{
    pack_string(packer, key);
    return packer;
}

static void encode_parameter(msgpack_packer *packer, const struct contract *contract)
{
    const struct parameter *parameter = &contract->definition->parameter;

    if (!parameter->name) {
        msgpack_pack_nil(packer);
        return;
    }
    msgpack_pack_map(packer, 3);
    pack_string(pack_key(packer, "name"), parameter->name);
    pack_string(pack_key(packer, "range"), parameter->range);
    if (isnan(contract->parameter))
        msgpack_pack_nil(pack_key(packer, "value"));
    else
        msgpack_pack_double(pack_key(packer, "value"), contract->parameter);
}

/* Packs the keys `definition`, `accepts` and `refuses`. */
static void encode_contract_text(msgpack_packer *packer, const struct contract *contract)
{
    const struct definition *base = contract->definition;
    char refused[256];

    pack_joined(pack_key(packer, "definition"), base->formula,
                contract->is_weighted ? ", with every row counted by its weight" : "",
                contract->is_multi_output ? ", for each column, and the mean of those scores" : "");
    pack_joined(pack_key(packer, "accepts"),
                contract->is_multi_output
                    ? "two float64 matrices of the same non-empty shape (n, d), with"
                    : "two float64 vectors of shape (n,), with the same n > 0 and",
                " finite values",
                contract->is_weighted ? ", and finite float64 weights of shape (n,)" : "");
    snprintf(refused, sizeof refused, "%s%s%s", base->refuses ? base->refuses : "",
             base->refuses ? ", " : "",
             contract->is_weighted ? "negative or all-zero weights, " : "");
    pack_joined(pack_key(packer, "refuses"), refused,
                contract->is_multi_output ? "(n, d) against (d, n) or (n,), " : "",
                "any other shape or dtype, NaN and infinity, and ids that differ or repeat");
}

static void encode_contract(msgpack_packer *packer, const struct contract *contract)
{
    static const char *const directions[] = {
        [BETTER_LOWER] = "lower", [BETTER_HIGHER] = "higher", [BETTER_ZERO] = "zero"};
    const struct definition *base = contract->definition;

    msgpack_pack_map(packer, 12);
    pack_string(pack_key(packer, "metric"), contract_format_name(contract).text);
    pack_string(pack_key(packer, "contract"), contract_format_revision(contract).text);
    encode_contract_text(packer, contract);
    pack_string(pack_key(packer, "better"), directions[base->better]);
    pack_string(pack_key(packer, "accuracy"),
                base->accuracy == ACCURACY_EXACT ? "exact" : "reproducible");
    pack_bool(pack_key(packer, "mergeable"), contract_is_mergeable(contract));
    pack_bool(pack_key(packer, "weighted"), !base->is_unweighted_only);
    pack_bool(pack_key(packer, "multi_output"), true);
    encode_parameter(pack_key(packer, "parameter"), contract);
    msgpack_pack_array(pack_key(packer, "aliases"), base->alias ? 1 : 0);
    if (base->alias)
        pack_joined(packer, contract->is_weighted ? "weighted-" : "",
                    contract->is_multi_output ? "multi-output-" : "", base->alias);
}

/* Lists the base metrics, and the two prefixed forms that clients of release 0.1.0 look up. */
static void encode_all_contracts(msgpack_packer *packer)
{
    const struct definition *mse = contract_get_default()->definition;
    size_t count = 0;

    while (definition_get(count))
        count++;
    msgpack_pack_array(packer, count + 2);
    for (size_t i = 0; i < count; i++)
        encode_contract(packer, &(struct contract){definition_get(i), .parameter = NAN});
    encode_contract(packer, &(struct contract){mse, .is_weighted = true});
    encode_contract(packer, &(struct contract){mse, .is_multi_output = true});
}

static void encode_contracts(msgpack_packer *packer, const void *job)
{
    const struct contract_list *list = &((const struct contracts_job *)job)->metric.contracts;

    if (list->count == 0) {
        encode_all_contracts(packer);
        return;
    }
    msgpack_pack_array(packer, list->count);
    for (size_t i = 0; i < list->count; i++)
        encode_contract(packer, &list->items[i]);
}

static void encode_adapter_descriptions(msgpack_packer *packer, const void *)
{
    msgpack_pack_array(packer, ADAPTER_COUNT);
    for (size_t i = 0; i < ADAPTER_COUNT; i++) {
        const struct adapter_description *adapter = &adapter_descriptions[i];
        const char *const members[][2] = {
            {"name", adapter->name},
            {"revision", adapter->revision},
            {"does", adapter->description},
        };
        encode_string_map(packer, members, COUNT_OF(members));
    }
}

static void encode_reasons(msgpack_packer *packer, const void *)
{
    msgpack_pack_array(packer, (size_t)__builtin_popcountll(get_artifact_reasons()));
    for (enum reason reason = 0; reason < REASON_COUNT; reason++) {
        const char *const members[][2] = {
            {"reason", reason_names.names[reason]},
            {"status", status_names.names[reason_get_status(reason)]},
            {"explanation", advice_get(reason).explanation},
            {"remedy", advice_get(reason).remedy},
        };
        if (reason_get_status(reason))
            encode_string_map(packer, members, COUNT_OF(members));
    }
}

static const struct field contracts_params[] = {
    FIELD(struct contracts_job, metric, "metric", CONTRACTS),
};

static const struct field contracts_result[] = {
    COMPUTED("contracts", CUSTOM, .encode = encode_contracts),
    COMPUTED("adapters", CUSTOM, .encode = encode_adapter_descriptions),
    COMPUTED("reasons", CUSTOM, .encode = encode_reasons),
};

const struct handler contracts_handler = {
    .job_size = sizeof(struct contracts_job),
    .params = {FIELDS(contracts_params)},
    .result = {FIELDS(contracts_result)},
    .executor = EXECUTOR_LOOP,
};
