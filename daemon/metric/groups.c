#include "daemon/metric/groups.h"

#include <stdlib.h>

#include "daemon/metric/evaluation.h"
#include "daemon/metric/id_index.h"

/* The bytes that one group's score counts for in GROUP_RESULT_BYTES_MAX, besides those of its id.
 */
constexpr size_t GROUP_SCORE_BYTES = 64;

/* Numbers the groups in order of appearance. Stores each row's group, and returns the number of
 * groups, or 0 if memory allocation fails. */
static size_t number_groups(const struct ids *ids, uint32_t *row_groups)
{
    struct id_index index;
    uint32_t group_count = 0;

    if (!id_index_build(&index, ids))
        return 0;
    id_index_find_rows(&index, ids, row_groups);
    id_index_free(&index);
    for (size_t row = 0; row < ids->count; row++) {
        uint32_t first_row = row_groups[row];
        row_groups[row] = first_row == row ? group_count++ : row_groups[first_row];
    }
    return group_count;
}

/* A counting sort of the rows by group, into `sorted_rows`. */
static void distribute_rows(const uint32_t *row_groups, size_t row_count, uint32_t *sorted_rows,
                            struct group *groups, size_t group_count)
{
    memset(groups, 0, group_count * sizeof *groups);
    for (size_t row = 0; row < row_count; row++)
        groups[row_groups[row]].row_count++;
    for (struct group *group = groups; group < groups + group_count; group++) {
        group->rows = sorted_rows;
        sorted_rows += group->row_count;
        group->row_count = 0;
    }
    for (uint32_t row = 0; row < row_count; row++) {
        struct group *group = &groups[row_groups[row]];
        group->rows[group->row_count++] = row;
    }
}

static int compare_group_ids(const void *left, const void *right, void *context)
{
    const struct ids *ids = context;
    size_t a = ((const struct group *)left)->rows[0], b = ((const struct group *)right)->rows[0];

    return ids->numbers ? id_compare(ids, a, ids, b)
                        : slice_compare(ids->strings[a], ids->strings[b]);
}

static bool check_result_size(const struct ids *ids, const struct metric_result *result,
                              size_t metric_count, struct error *error)
{
    size_t size = result->group_count * GROUP_SCORE_BYTES;

    for (size_t i = 0; ids->strings && i < result->group_count; i++)
        size += ids->strings[result->groups[i].rows[0]].size;
    return size <= GROUP_RESULT_BYTES_MAX / metric_count ||
           fail(error, ERROR_TOO_LARGE,
                "the scores of %s groups under %zu metrics would exceed %d MiB; request fewer "
                "metrics in one call, or use shorter group ids",
                format_count(result->group_count).text, metric_count, GROUP_RESULT_BYTES_MAX >> 20);
}

static bool find_groups(const struct ids *ids, uint32_t *row_groups, msgpack_zone *zone,
                        struct metric_result *result, struct error *error)
{
    size_t group_count = number_groups(ids, row_groups);

    if (group_count > GROUPS_MAX)
        return fail(error, ERROR_TOO_LARGE,
                    "groups has %s distinct ids, but the limit is %s; use coarser groups",
                    format_count(group_count).text, format_count(GROUPS_MAX).text);
    uint32_t *sorted_rows = zone_allocate(zone, ids->count, sizeof *sorted_rows);
    struct group *groups = zone_allocate(zone, group_count, sizeof *groups);
    if (group_count == 0 || !sorted_rows || !groups)
        return fail_out_of_memory(error);
    distribute_rows(row_groups, ids->count, sorted_rows, groups, group_count);
    qsort_r(groups, group_count, sizeof *groups, compare_group_ids, (void *)ids);
    result->groups = groups;
    result->group_count = group_count;
    return true;
}

/* `buffer` has capacity for the group's rows. */
static struct pair_view select_group(const struct pair_view *pair, const struct group *group,
                                     uint32_t *buffer)
{
    struct pair_view subset = *pair;

    subset.row_count = group->row_count;
    subset.target_rows = group->rows;
    subset.prediction_rows = pair->prediction_rows ? buffer : group->rows;
    for (size_t i = 0; pair->prediction_rows && i < group->row_count; i++)
        buffer[i] = pair->prediction_rows[group->rows[i]];
    return subset;
}

static const char *get_undefined_reason(const struct outcome *outcome,
                                        const struct contract *contract)
{
    switch (outcome->refusal) {
    case ERROR_NONE:
        return nullptr;
    case ERROR_BAD_WEIGHTS:
        return "all weights are 0";
    case ERROR_SCORE_OVERFLOW:
        return "the score exceeds the range of float64";
    default:
        return outcome->domain_violation ? outcome->domain_violation
                                         : contract->definition->undefined_reason;
    }
}

/* Returns a plan of the contracts that have a score, or nullptr if memory allocation fails. */
static struct plan *plan_scored_contracts(const struct contract_list *list,
                                          const struct metric_score *scores, size_t column_count,
                                          msgpack_zone *zone)
{
    struct contract *items = zone_allocate(zone, list->count, sizeof *items);
    struct contract_list scored = {.items = items};

    for (size_t i = 0; items && i < list->count; i++)
        if (!scores[i].refusal)
            items[scored.count++] = list->items[i];
    return items ? plan_create(&scored, column_count, zone) : nullptr;
}

bool score_groups(const struct contract_list *list, const struct pair_view *pair,
                  const struct ids *group_ids, msgpack_zone *zone, struct metric_result *result,
                  struct error *error)
{
    struct plan *plan = plan_scored_contracts(list, result->scores, pair->column_count, zone);
    uint32_t *row_buffer = zone_allocate(zone, pair->row_count, sizeof *row_buffer);

    if (!plan || !row_buffer)
        return fail_out_of_memory(error);
    if (!find_groups(group_ids, row_buffer, zone, result, error) ||
        !check_result_size(group_ids, result, plan->list.count, error))
        return false;
    size_t group_count = result->group_count;
    struct group_score *scores =
        zone_allocate(zone, plan->list.count * group_count, sizeof *scores);
    if (!scores)
        return fail_out_of_memory(error);

    for (size_t group_index = 0; group_index < group_count; group_index++) {
        struct pair_view subset = select_group(pair, &result->groups[group_index], row_buffer);
        if (!plan_evaluate(plan, &subset, error))
            return false;
        for (size_t i = 0; i < plan->list.count; i++)
            scores[i * group_count + group_index] = (struct group_score){
                plan->outcomes[i].score,
                get_undefined_reason(&plan->outcomes[i], &plan->list.items[i])};
    }
    for (size_t i = 0, scored_count = 0; i < list->count; i++)
        if (!result->scores[i].refusal)
            result->scores[i].groups = scores + scored_count++ * group_count;
    return true;
}
