#include "daemon/metric/plan.h"

/* Returns the index of the equal slot, which is appended if there is none. */
static size_t add_slot(struct plan *plan, const struct statistic *statistic, double parameter,
                       bool is_weighted)
{
    struct slot slot = {statistic, statistic->has_parameter ? parameter : 0,
                        .is_weighted = is_weighted};

    for (size_t i = 0; i < plan->slot_count; i++)
        if (plan->slots[i].statistic == statistic && plan->slots[i].parameter == slot.parameter &&
            plan->slots[i].is_weighted == is_weighted)
            return i;
    plan->slots[plan->slot_count] = slot;
    return plan->slot_count++;
}

/* Whether any invalid value makes some slot non-finite. */
static bool detects_invalid_values(const struct plan *plan)
{
    for (size_t i = 0; i < plan->slot_count; i++) {
        const struct slot *slot = &plan->slots[i];
        if (slot->statistic->minuend == MINUEND_PREDICTION &&
            slot->statistic->subtrahend == SUBTRAHEND_TARGET &&
            slot->is_weighted == plan->is_weighted)
            return true;
    }
    return false;
}

static void assign_slots(struct plan *plan)
{
    for (size_t i = 0; i < plan->list.count; i++) {
        const struct contract *contract = &plan->list.items[i];
        for (size_t j = 0; j < definition_count_statistics(contract->definition); j++)
            plan->slot_indexes[i][j] = add_slot(plan, contract->definition->statistics[j],
                                                contract->parameter, contract->is_weighted);
        plan->is_weighted |= contract->is_weighted;
    }
    if (plan->is_weighted)
        plan->weight_slot_index = add_slot(plan, &weight_sum, 0, true);
    plan->required_slot_count = plan->slot_count;
    if (!detects_invalid_values(plan))
        add_slot(plan, &absolute_residual_sum, 0, plan->is_weighted);
}

static bool allocate_outcomes(struct plan *plan)
{
    size_t count = plan->list.count, column_count = plan->column_count;
    double *outputs = zone_allocate(plan->zone, count * column_count, sizeof *outputs);
    struct reference_result *references =
        zone_allocate(plan->zone, count * column_count, sizeof *references);

    plan->outcomes = zone_allocate(plan->zone, count, sizeof *plan->outcomes);
    if (!outputs || !references || !plan->outcomes)
        return false;
    for (size_t i = 0; i < count; i++)
        plan->outcomes[i] = (struct outcome){.outputs = outputs + i * column_count,
                                             .output_references = references + i * column_count};
    return true;
}

struct plan *plan_create(const struct contract_list *list, size_t column_count, msgpack_zone *zone)
{
    struct plan *plan = zone_allocate(zone, 1, sizeof *plan);
    size_t tile_column_count = column_count < TILE_COLUMNS_MAX ? column_count : TILE_COLUMNS_MAX;

    if (!plan)
        return nullptr;
    *plan = (struct plan){
        .list = *list,
        .column_count = column_count,
        .zone = zone,
        .slots = zone_allocate(zone, count_slots_max(list->count), sizeof *plan->slots),
        .slot_indexes = zone_allocate(zone, list->count, sizeof *plan->slot_indexes),
    };
    if (!plan->slots || !plan->slot_indexes)
        return nullptr;
    assign_slots(plan);
    plan->tile_estimates =
        zone_allocate(zone, tile_column_count * plan->slot_count, sizeof(struct estimate));
    plan->pooled_estimates = zone_allocate(zone, plan->slot_count, sizeof(struct estimate));
    return plan->tile_estimates && plan->pooled_estimates && allocate_outcomes(plan) ? plan
                                                                                     : nullptr;
}

static void free_exact_sums(void *data)
{
    struct plan *plan = data;

    for (size_t i = 0; i < plan->slot_count; i++)
        mpq_clears(plan->exact_sums[i].column, plan->exact_sums[i].pooled, nullptr);
    rational_pool_free(plan->pool);
}

bool plan_prepare_exact_sums(struct plan *plan)
{
    if (plan->exact_sums)
        return true;

    struct exact_sum *sums = zone_allocate(plan->zone, plan->slot_count, sizeof *sums);
    plan->pool = zone_allocate(plan->zone, 1, sizeof *plan->pool);
    if (!sums || !plan->pool || !msgpack_zone_push_finalizer(plan->zone, free_exact_sums, plan))
        return false;
    plan->pool->used_count = plan->pool->initialized_count = 0;
    for (size_t i = 0; i < plan->slot_count; i++) {
        sums[i] = (struct exact_sum){};
        mpq_inits(sums[i].column, sums[i].pooled, nullptr);
    }
    plan->exact_sums = sums;
    return true;
}

void plan_request_exact_sums(struct plan *plan, size_t contract_index)
{
    const struct contract *contract = &plan->list.items[contract_index];

    for (size_t i = 0; i < definition_count_statistics(contract->definition); i++)
        plan->slots[plan->slot_indexes[contract_index][i]].needs_exact_sum = true;
    if (contract->is_weighted)
        plan->slots[plan->weight_slot_index].needs_exact_sum = true;
}

static struct number get_slot_value(const struct plan *plan, struct totals_source source,
                                    size_t slot_index)
{
    if (source.estimates)
        return (struct number){.ball = source.estimates[slot_index].ball};

    const struct exact_sum *sum = &plan->exact_sums[slot_index];
    return (struct number){.pool = plan->pool,
                           .exact = source.is_pooled ? sum->pooled : sum->column};
}

void plan_get_totals(struct plan *plan, size_t contract_index, struct totals_source source,
                     struct totals *totals)
{
    const struct contract *contract = &plan->list.items[contract_index];
    struct rational_pool *pool = source.estimates ? nullptr : plan->pool;

    if (pool)
        pool->used_count = 0;
    totals->count = contract->is_weighted ? get_slot_value(plan, source, plan->weight_slot_index)
                                          : number_make_count(pool, source.term_count);
    totals->parameter = number_make(pool, contract->parameter);
    totals->one = number_make(pool, 1);
    for (size_t i = 0; i < definition_count_statistics(contract->definition); i++)
        totals->sums[i] = get_slot_value(plan, source, plan->slot_indexes[contract_index][i]);
}

struct reference_totals plan_get_reference_totals(const struct plan *plan, size_t contract_index,
                                                  const struct estimate *estimates,
                                                  uint64_t term_count)
{
    const struct contract *contract = &plan->list.items[contract_index];
    struct reference_totals totals = {
        .count = contract->is_weighted ? estimates[plan->weight_slot_index].reference : term_count,
        .parameter = contract->parameter,
        .term_count = term_count,
    };

    for (size_t i = 0; i < definition_count_statistics(contract->definition); i++)
        totals.sums[i] = estimates[plan->slot_indexes[contract_index][i]].reference;
    return totals;
}
