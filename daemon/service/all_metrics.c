#include "daemon/service/all_metrics.h"

/* Makes `list` refer to a copy of its items with capacity for `extra_count` more. */
static struct contract *copy_contracts(struct call *call, struct contract_list *list,
                                       size_t extra_count)
{
    struct contract *items = call_allocate(call, list->count + extra_count, sizeof *items);

    if (items && list->count > 0)
        memcpy(items, list->items, list->count * sizeof *items);
    list->items = items;
    return items;
}

bool all_metrics_append(struct call *call, struct contract_list *list)
{
    size_t definition_count = 0;

    while (definition_get(definition_count))
        definition_count++;
    struct contract *items = copy_contracts(call, list, definition_count);
    for (size_t i = 0; items && i < definition_count; i++)
        if (!definition_get(i)->parameter.name)
            items[list->count++] = (struct contract){definition_get(i), .is_optional = true};
    return items;
}

static bool add_omission(struct call *call, struct metric_selection *selection,
                         const struct contract *contract, const char *reason)
{
    struct omission *omission = call_append_item(call, &selection->omissions, sizeof *omission);
    struct contract_name name = contract_format_name(contract);

    if (!omission)
        return false;
    *omission = (struct omission){slice_from_string(name.text), slice_from_string(reason)};
    return call_copy_string(call, &omission->metric);
}

bool all_metrics_select_forms(struct call *call, struct metric_selection *selection,
                              const struct metric_input *input)
{
    struct contract_list *list = &selection->contracts;
    const struct shape *shape = &input->target.shape;
    size_t candidate_count = list->count;

    if (!selection->includes_all)
        return true;
    struct contract *items = copy_contracts(call, list, 0);
    if (!items)
        return false;
    for (list->count = 0; !items[list->count].is_optional;)
        list->count++;
    for (size_t i = list->count; i < candidate_count; i++) {
        struct contract contract = {
            .definition = items[i].definition,
            .is_weighted = input->weights.dtype && !items[i].definition->is_unweighted_only,
            .is_multi_output = shape->ndim == 2 && shape->axes[1] > 1,
            .is_optional = true,
        };
        if (contract_list_contains(list, &contract))
            continue;
        if (contract.is_weighted || !input->weights.dtype)
            items[list->count++] = contract;
        else if (!add_omission(call, selection, &contract, "it has no weighted- form"))
            return false;
    }
    return true;
}

bool all_metrics_remove_refused(struct call *call, struct scoring *scoring)
{
    struct contract_list *list = &scoring->metric.contracts;
    struct metric_score *scores = scoring->result.scores;
    size_t scored_count = 0;

    if (!scoring->metric.includes_all)
        return true;
    struct contract *items = copy_contracts(call, list, 0);
    if (!items)
        return false;
    for (size_t i = 0; i < list->count; i++) {
        if (scores[i].refusal &&
            !add_omission(call, &scoring->metric, &items[i], scores[i].refusal))
            return false;
        items[scored_count] = items[i];
        scores[scored_count] = scores[i];
        scored_count += !scores[i].refusal;
    }
    list->count = scored_count;
    return true;
}
