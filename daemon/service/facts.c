#include "daemon/service/facts.h"

#include <float.h>

#include "daemon/service/pair.h"

/* A metric where higher is better is a correlation, or 1 minus a ratio. */
static double get_cancellation_scale(const struct contract *contract, const struct entry *import)
{
    return contract->definition->better == BETTER_HIGHER ? 1 : import->pair_scale.value;
}

struct facts make_import_facts(const struct entry *import)
{
    struct contract contract;
    bool has_contract = contract_find(import->metric, &contract);

    return (struct facts){
        .revision = RULES_REVISION,
        .score = import->score.value,
        .lowest = has_contract ? contract.definition->lowest : -DBL_MAX,
        .highest = has_contract ? contract.definition->highest : DBL_MAX,
        .cancellation_scale = has_contract ? get_cancellation_scale(&contract, import) : 0,
        .has_contract = has_contract,
        .is_multi_output = has_contract && contract.is_multi_output,
        .has_all_pairs_form = has_contract && contract_has_all_pairs_form(&contract),
        .is_version_unconfirmed = import->is_version_unconfirmed,
        .target = {import->target, import->retained_target, import->target_from_text},
        .prediction = {import->prediction, import->retained_prediction,
                       import->prediction_from_text},
        .n = import->n,
        .residual_shape = import->residual_shape,
        .normalization = import->normalization,
        .is_trust_granted = import->trust == TRUST_GRANTED,
        .is_trust_revoked = import->trust == TRUST_REVOKED,
        .pair_score = import->pair_score,
        .all_pairs = import->all_pairs,
        .batch_means = import->batch_means,
        .batch_all_pairs = import->batch_all_pairs,
    };
}

/* An amendment's `details` is a JSON list of the names of the fields that it set. */
static bool sets_trusted(const struct entry *amendment)
{
    static const char name[] = "\"trusted\"";

    return amendment->details.bytes &&
           memmem(amendment->details.bytes, amendment->details.size, name, sizeof name - 1);
}

/* Adds what one amendment, from `before` to `after`, implies for the rules. */
static void add_amendment(struct facts *facts, const struct entry *before,
                          const struct entry *after)
{
    struct facts earlier_facts = make_import_facts(before);

    facts->was_miscomputed |= rules_is_miscomputed(&earlier_facts);
    facts->is_pair_disowned =
        after->trust == TRUST_REVOKED &&
        (sets_trusted(after) || (facts->is_pair_disowned && entry_has_same_pair(before, after)));
}

struct facts load_import_facts(struct transaction *transaction, const struct entry *import,
                               msgpack_zone *scratch)
{
    struct facts facts = make_import_facts(import);
    bool is_pending_amendment = import->kind == ENTRY_AMENDMENT;
    struct entry state, event;

    facts.are_values_dropped = pair_was_dropped(transaction, import);
    if ((!import->amendment_seq && !is_pending_amendment) ||
        !ledger_find_by_seq(transaction, import->seq, scratch, &state))
        return facts;
    for (event = state;
         event.seq < import->amendment_seq &&
         ledger_find_next_decision(transaction, import->seq, event.seq, scratch, &event);)
        if (event.kind == ENTRY_AMENDMENT) {
            add_amendment(&facts, &state, &event);
            state = event;
        }
    if (is_pending_amendment)
        add_amendment(&facts, &state, import);
    return facts;
}
