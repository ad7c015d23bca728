#include "client/cli/support/group_table.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

#include "client/cli/support/allocation.h"
#include "client/cli/support/member.h"
#include "client/cli/support/quantity.h"
#include "client/cli/support/remote.h"
#include "client/cli/support/table.h"

static constexpr size_t PRINTED_SCORES_MAX = 20;
static constexpr size_t PRINTED_UNDEFINED_MAX = 5;

struct ranked_group {
    double loss; /* Higher is worse. It is -INFINITY for an undefined score. */
    size_t index;
};

static int compare_worst_first(const void *left, const void *right)
{
    const struct ranked_group *a = left, *b = right;

    if (a->loss != b->loss)
        return a->loss < b->loss ? 1 : -1;
    return (a->index > b->index) - (a->index < b->index);
}

static double compute_loss(const struct pairscore_value *contract, double score)
{
    if (isnan(score))
        return -INFINITY;
    if (member_equals(contract, "better", "zero"))
        return fabs(score);
    return member_equals(contract, "better", "higher") ? -score : score;
}

/* Returns the groups, worst first and with the undefined ones last. The caller frees the result. */
static struct ranked_group *rank_groups(struct invocation *invocation, const char *metric,
                                        const struct pairscore_value *groups)
{
    struct pairscore_request *request = check_allocation(pairscore_request("contracts"));
    size_t group_count = pairscore_count(groups);
    struct ranked_group *ranking = check_allocation(calloc(group_count, sizeof *ranking));

    pairscore_put_text(request, "metric", metric);
    struct pairscore_value *result = call_method(invocation, request);
    const struct pairscore_value *contract = member_get_item(result, "contracts", 0);
    for (size_t i = 0; i < group_count; i++) {
        double score = pairscore_real(pairscore_get(pairscore_at(groups, i), "score"));
        ranking[i] = (struct ranked_group){compute_loss(contract, score), i};
    }
    pairscore_free(result);
    qsort(ranking, group_count, sizeof *ranking, compare_worst_first);
    return ranking;
}

static void add_group_row(struct table *table, const struct pairscore_value *group)
{
    const struct pairscore_value *id = pairscore_get(group, "group");

    if (pairscore_text(id))
        table_add_text(table, pairscore_text(id));
    else
        table_add_formatted(table, STYLE_PLAIN, "%" PRId64, pairscore_integer(id));
    table_add_text(table, member_format_count(group, "n").text);
    if (pairscore_get(group, "score"))
        table_add_text(table, member_format_double(group, "score").text);
    else
        table_add_formatted(table, STYLE_DIM, "undefined: %s", member_get_string(group, "reason"));
}

void print_worst_groups(struct invocation *invocation, const struct pairscore_value *artifact)
{
    const struct pairscore_value *groups = pairscore_get(artifact, "groups");
    const char *metric = member_get_string(artifact, "metric");
    size_t group_count = pairscore_count(groups), defined_count = 0, printed_count = 0;
    struct table table = {
        .titles = STRING_LIST("group", "rows", metric), .indent = 2, .right_aligned_mask = 1U << 1};

    if (group_count == 0)
        return;
    struct ranked_group *ranking = rank_groups(invocation, metric, groups);
    while (defined_count < group_count && isfinite(ranking[defined_count].loss))
        defined_count++;
    for (size_t i = 0; i < group_count && i < defined_count + PRINTED_UNDEFINED_MAX; i++)
        if (i < PRINTED_SCORES_MAX || i >= defined_count) {
            add_group_row(&table, pairscore_at(groups, ranking[i].index));
            printed_count++;
        }
    print_heading("Groups, worst first");
    table_flush(&table);
    if (printed_count < group_count)
        print_line("  %zu of %s, of which %s undefined; --json prints them all.", printed_count,
                   format_quantity((int64_t)group_count, "group").text,
                   format_count(group_count - defined_count).text);
    free(ranking);
}
