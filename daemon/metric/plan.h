/* plan.h: the distinct statistics of a list of contracts, and the memory to evaluate them.
 *
 * A plan belongs to its zone and to one thread. It can be evaluated any number of times. */
#ifndef DAEMON_METRIC_PLAN_H
#define DAEMON_METRIC_PLAN_H

#include "daemon/metric/outcome.h"
#include "daemon/numeric/accumulator.h"
#include "schema/wire.h"

/* Adjacent columns share cache lines, so this many are summed in the same pass. */
constexpr size_t TILE_COLUMNS_MAX = 16;

/* A statistic with its arguments. */
struct slot {
    const struct statistic *statistic;
    double parameter;
    bool is_weighted;
    bool needs_exact_sum; /* In the next exact pass. */
};

/* A slot's floating-point values on some rows. */
struct estimate {
    struct ball ball;
    long double reference;
    double ball_pivot, reference_pivot;
};

/* A slot's rational values. */
struct exact_sum {
    mpq_t column, pooled; /* Over the current column, and over all columns so far. */
    uint64_t added_count; /* The rows of the current column with valid terms. */
    struct accumulator *accumulator;
};

struct plan {
    struct contract_list list;
    size_t column_count;
    struct outcome *outcomes; /* One per contract, overwritten by each evaluation. */
    bool has_invalid_values; /* The last evaluation read a non-finite value or a negative weight. */

    /* Private to this layer. */
    msgpack_zone *zone;
    struct slot *slots;
    size_t slot_count;
    size_t required_slot_count; /* A further slot only detects invalid values. */
    size_t (*slot_indexes)[DEFINITION_STATISTICS_MAX]; /* By contract and statistic. */
    size_t weight_slot_index;                          /* If is_weighted. */
    bool is_weighted;
    struct estimate *tile_estimates; /* By column of the tile, and slot. */
    struct estimate *pooled_estimates;
    struct exact_sum *exact_sums; /* nullptr until plan_prepare_exact_sums. */
    struct rational_pool *pool;
    size_t heaviest_row; /* The first row of maximal weight, or SIZE_MAX until it is needed. */
};

static inline size_t count_slots_max(size_t contract_count)
{
    return contract_count * DEFINITION_STATISTICS_MAX + 2;
}

/* Borrows list->items. Returns nullptr if memory allocation fails. */
[[nodiscard]] struct plan *plan_create(const struct contract_list *list, size_t column_count,
                                       msgpack_zone *zone);

/* Allocates plan->exact_sums on the first call. Fails only if memory allocation fails. */
[[nodiscard]] bool plan_prepare_exact_sums(struct plan *plan);

/* Sets needs_exact_sum in every slot of a contract. */
void plan_request_exact_sums(struct plan *plan, size_t contract_index);

/* Which values of the slots a finish step receives. */
struct totals_source {
    const struct estimate *estimates; /* The balls of these or, if nullptr, the exact sums. */
    bool is_pooled;                   /* Selects exact_sum.pooled. */
    uint64_t term_count;
};

/* Invalidates the rationals that were computed from earlier totals. */
void plan_get_totals(struct plan *plan, size_t contract_index, struct totals_source source,
                     struct totals *totals);

struct reference_totals plan_get_reference_totals(const struct plan *plan, size_t contract_index,
                                                  const struct estimate *estimates,
                                                  uint64_t term_count);

/* The estimates of `column`, while its tile is the current one. */
static inline struct estimate *plan_get_estimates(const struct plan *plan, size_t column)
{
    return plan->tile_estimates + column % TILE_COLUMNS_MAX * plan->slot_count;
}

#endif
