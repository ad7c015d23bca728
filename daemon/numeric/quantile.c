/* quantile.c: as in Floyd and Rivest's algorithm, a sample gives a range of keys that probably
 * contains the quantile, and only the rows in that range are sorted. If the range misses, all rows
 * are sorted, so the sample affects the time but not the result. */
#include "daemon/numeric/quantile.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>

#include "daemon/numeric/accumulator.h"
#include "daemon/numeric/radix_sort.h"
#include "daemon/numeric/specialize.h"

constexpr size_t ROWS_PER_SAMPLE = 64;
constexpr size_t SAMPLED_ROWS_MIN = 512;

/* The inclusive bounds of the candidates' keys. */
struct key_range {
    uint64_t min, max;
};

constexpr struct key_range ALL_KEYS = {0, UINT64_MAX};

struct selection {
    const struct quantile_input *input;
    enum row_order order;
    double fraction;
    struct keyed_row *candidates; /* Followed by the sort's scratch space. */
    size_t candidate_count;
    mpq_t remaining_weight; /* fraction * total weight, minus the weight of the preceding rows. */
};

/* The key of the rounded value. Rounding is monotonic, so only equal keys can be out of order. */
ALWAYS_INLINE uint64_t get_row_key(const struct quantile_input *input, enum row_order order,
                                   size_t row)
{
    double target = input->target[row];

    return make_sort_key(order == ORDER_BY_TARGET ? target : fabs(input->prediction[row] - target));
}

/* Orders rows whose |p - y| round to the same double, by the rounding error. */
static uint64_t get_rounding_error_key(double target, double prediction)
{
    bool is_target_larger = fabs(target) > fabs(prediction);
    double larger = is_target_larger ? target : prediction;
    double smaller = is_target_larger ? prediction : target;
    double difference = larger - smaller;

    /* The excess over DBL_MAX is exact: it is at most |smaller|, and a multiple of its ulp. */
    if (isinf(difference))
        return make_sort_key((fabs(larger) - DBL_MAX) + fabs(smaller));
    double error = (larger - difference) - smaller; /* Fast2Sum */
    return make_sort_key(difference < 0 ? -error : error);
}

static struct key_range estimate_key_range(const struct selection *selection)
{
    size_t row_count = selection->input->row_count, count = row_count / ROWS_PER_SAMPLE;
    struct keyed_row *sample = selection->candidates;

    if (row_count < SAMPLED_ROWS_MIN)
        return ALL_KEYS;
    for (size_t i = 0; i < count; i++) {
        /* Fibonacci hashing varies the offset, so that periodic data does not bias the sample. */
        size_t row = i * ROWS_PER_SAMPLE + (i * 0x9e3779b97f4a7c15 >> 32) % ROWS_PER_SAMPLE;
        sample[i] = (struct keyed_row){get_row_key(selection->input, selection->order, row), row};
    }
    radix_sort_rows(sample, sample + count, count);

    /* At least four standard deviations of the quantile's index in the sample. */
    size_t margin = (size_t)(2 * sqrt((double)count));
    size_t index = (size_t)(selection->fraction * (double)count);
    return (struct key_range){index > margin ? sample[index - margin].key : ALL_KEYS.min,
                              index + margin < count ? sample[index + margin].key : ALL_KEYS.max};
}

/* Collects the rows in `range`, and adds the weights of all rows and of the rows below `range`. */
ALWAYS_INLINE void collect_unweighted(struct selection *selection, enum row_order order,
                                      struct key_range range, mpq_t total, mpq_t below)
{
    const struct quantile_input input = *selection->input;
    struct keyed_row *candidates = selection->candidates;
    size_t count = 0, below_count = 0;

    for (size_t row = 0; row < input.row_count; row++) {
        uint64_t key = get_row_key(&input, order, row);
        candidates[count] = (struct keyed_row){key, row}; /* Unconditional, to avoid a branch. */
        count += key - range.min <= range.max - range.min;
        below_count += key < range.min;
    }
    selection->candidate_count = count;
    mpq_set_ui(total, input.row_count, 1);
    mpq_set_ui(below, below_count, 1);
}

static void collect_weighted(struct selection *selection, struct key_range range, mpq_t total,
                             mpq_t below)
{
    const struct quantile_input *input = selection->input;
    struct accumulator accumulators[2];
    size_t count = 0;

    accumulator_init(&accumulators[false], total);
    accumulator_init(&accumulators[true], below);
    for (size_t row = 0; row < input->row_count; row++) {
        uint64_t key = get_row_key(input, selection->order, row);
        selection->candidates[count] = (struct keyed_row){key, row};
        count += key - range.min <= range.max - range.min && input->weights[row] > 0;
        accumulator_add_product(&accumulators[key < range.min], input->weights[row], 1);
    }
    selection->candidate_count = count;
    accumulator_flush(&accumulators[false]);
    accumulator_flush(&accumulators[true]);
    mpq_add(total, total, below);
}

/* Returns false if the quantile is below `range`. */
static bool collect_candidates(struct selection *selection, struct key_range range)
{
    mpq_t total, below;

    mpq_inits(total, below, nullptr);
    if (selection->input->weights)
        collect_weighted(selection, range, total, below);
    else if (selection->order == ORDER_BY_TARGET)
        collect_unweighted(selection, ORDER_BY_TARGET, range, total, below);
    else
        collect_unweighted(selection, ORDER_BY_ABSOLUTE_ERROR, range, total, below);
    mpq_set_d(selection->remaining_weight, selection->fraction);
    mpq_mul(selection->remaining_weight, selection->remaining_weight, total);
    mpq_sub(selection->remaining_weight, selection->remaining_weight, below);
    bool is_below_range = mpq_sgn(below) > 0 && mpq_sgn(selection->remaining_weight) <= 0;
    mpq_clears(total, below, nullptr);
    return !is_below_range;
}

static void sort_candidates(struct selection *selection)
{
    const struct quantile_input *input = selection->input;
    size_t count = selection->candidate_count;
    struct keyed_row *rows = selection->candidates;

    radix_sort_rows(rows, rows + count, count);
    if (selection->order == ORDER_BY_TARGET)
        return;
    for (size_t first = 0, end; first < count; first = end) {
        end = find_tie_end(rows, first, count);
        if (end - first == 1)
            continue;
        for (size_t i = first; i < end; i++)
            rows[i].key =
                get_rounding_error_key(input->target[rows[i].row], input->prediction[rows[i].row]);
        radix_sort_rows(rows + first, rows + count, end - first);
    }
}

static void sum_candidate_weights(const struct selection *selection, size_t first, size_t end,
                                  mpq_t sum)
{
    const unaligned_double *weights = selection->input->weights;
    struct accumulator accumulator;

    mpq_set_ui(sum, weights ? 0 : end - first, 1);
    if (!weights)
        return;
    accumulator_init(&accumulator, sum);
    for (size_t i = first; i < end; i++)
        accumulator_add_product(&accumulator, weights[selection->candidates[i].row], 1);
    accumulator_flush(&accumulator);
}

/* A binary search for the number of leading candidates whose total weight does not exceed
 * remaining_weight, from which it subtracts that total. The summed ranges halve, so it is O(n). */
static size_t skip_candidates(struct selection *selection)
{
    size_t first = 0, end = selection->candidate_count;
    mpq_t weight;

    mpq_init(weight);
    while (first < end) {
        size_t middle = first + (end - first) / 2;
        sum_candidate_weights(selection, first, middle + 1, weight);
        if (mpq_cmp(weight, selection->remaining_weight) <= 0) {
            mpq_sub(selection->remaining_weight, selection->remaining_weight, weight);
            first = middle + 1;
        } else {
            end = middle;
        }
    }
    mpq_clear(weight);
    return first;
}

/* Returns false if `range` does not contain both rows, which cannot happen for ALL_KEYS. */
static bool select_in_range(struct selection *selection, struct key_range range,
                            struct quantile_rows *selected)
{
    if (!collect_candidates(selection, range))
        return false;
    sort_candidates(selection);

    size_t upper = skip_candidates(selection), count = selection->candidate_count;
    if (upper == count && range.max != ALL_KEYS.max)
        return false;
    size_t lower = upper - (upper > 0 && mpq_sgn(selection->remaining_weight) == 0);
    selected->lower = selection->candidates[lower].row;
    selected->upper = selection->candidates[upper - (upper == count)].row;
    return true;
}

bool quantile_select_rows(const struct quantile_input *input, enum row_order order, double fraction,
                          struct quantile_rows *selected)
{
    /* Only the pages that are written become resident. */
    struct keyed_row *candidates = reallocarray(nullptr, input->row_count, 2 * sizeof *candidates);
    struct selection selection = {input, order, fraction, .candidates = candidates};

    if (!candidates)
        return false;
    mpq_init(selection.remaining_weight);
    bool is_selected = select_in_range(&selection, estimate_key_range(&selection), selected) ||
                       select_in_range(&selection, ALL_KEYS, selected);
    mpq_clear(selection.remaining_weight);
    free(candidates);
    return is_selected;
}
