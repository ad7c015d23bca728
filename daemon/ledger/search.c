#include "daemon/ledger/search.h"

#include "daemon/ledger/entries.h"
#include "daemon/ledger/index/index.h"
#include "daemon/ledger/index/term_set.h"

constexpr int SUMMARY_BATCH_SIZE = 64;

/* One bit for each entry of a segment. */
struct bitmap {
    uint32_t words[SEGMENT_GROUP_COUNT];
};

static void bitmap_set_bit(struct bitmap *bitmap, unsigned offset)
{
    bitmap->words[offset / GROUP_ENTRY_COUNT] |= UINT32_C(1) << offset % GROUP_ENTRY_COUNT;
}

static void bitmap_fill(struct bitmap *bitmap)
{
    memset(bitmap, 0xff, sizeof *bitmap);
}

/* Returns whether the intersection is non-empty. */
static bool bitmap_intersect(struct bitmap *bitmap, const struct bitmap *other)
{
    uint32_t any_bits = 0;

    for (int i = 0; i < SEGMENT_GROUP_COUNT; i++)
        any_bits |= bitmap->words[i] &= other->words[i];
    return any_bits != 0;
}

/* The state of a running search. */
struct scan {
    struct transaction *transaction;
    const struct search *search;
    struct term_set *term_sets;  /* One for each condition. */
    int64_t first_seq, last_seq; /* Inclusive. */
    uint32_t since_seconds, until_seconds;
    search_visitor *visit;
    void *context;
    msgpack_zone scratch;
    struct segment_summary summaries[SUMMARY_BATCH_SIZE];
    int64_t first_summary_segment; /* The segment that summaries[0] describes, or -1. */
};

static struct segment_summary get_summary(struct scan *scan, int64_t segment_number)
{
    int64_t batch_start = segment_number - segment_number % SUMMARY_BATCH_SIZE;

    if (scan->first_summary_segment != batch_start)
        index_read_summaries(scan->transaction, batch_start, SUMMARY_BATCH_SIZE, scan->summaries);
    scan->first_summary_segment = batch_start;
    return scan->summaries[segment_number - batch_start];
}

static void select_by_postings(struct scan *scan, const struct term_set *terms,
                               int64_t segment_number, int page, struct bitmap *bitmap)
{
    struct slice postings = index_read_page(scan->transaction, segment_number, page);

    if (postings.bytes)
        term_set_select_entries(terms, page, postings, bitmap->words);
    else
        bitmap_fill(bitmap);
}

static void select_by_time(struct scan *scan, int64_t segment_number, struct bitmap *bitmap)
{
    const uint32_t *times =
        (const uint32_t *)index_read_page(scan->transaction, segment_number, PAGE_TIMES).bytes;

    for (unsigned offset = 0; offset < SEGMENT_ENTRY_COUNT; offset++)
        if (!times ||
            (times[offset] >= scan->since_seconds && times[offset] <= scan->until_seconds))
            bitmap_set_bit(bitmap, offset);
}

/* Selects the entries that satisfied the conditions and time bounds when they were appended.
 * Returns whether there are any. */
static bool select_by_original_facts(struct scan *scan, int64_t segment_number,
                                     struct bitmap *selected)
{
    const struct search *search = scan->search;

    bitmap_fill(selected);
    for (size_t i = 0; i < search->condition_count; i++) {
        struct bitmap matching = {};
        for (int page = 0; page < POSTING_PAGE_COUNT; page++)
            if (scan->term_sets[i].page_mask >> page & 1)
                select_by_postings(scan, &scan->term_sets[i], segment_number, page, &matching);
        if (!bitmap_intersect(selected, &matching))
            return false;
    }
    if (!search->since.is_known && !search->until.is_known)
        return true;
    struct bitmap in_time_range = {};
    select_by_time(scan, segment_number, &in_time_range);
    return bitmap_intersect(selected, &in_time_range);
}

static void select_amended(const uint8_t states[SEGMENT_ENTRY_COUNT], struct bitmap *bitmap)
{
    for (unsigned offset = 0; offset < SEGMENT_ENTRY_COUNT; offset++)
        if (states[offset] & STATE_AMENDED)
            bitmap_set_bit(bitmap, offset);
}

static bool may_have_reason(const struct scan *scan, uint8_t state)
{
    bool is_historical = scan->transaction->snapshot_seq < scan->transaction->head.seq;

    return scan->search->reasons & REASON_BIT(state & STATE_REASON_MASK) ||
           (is_historical && state & STATE_CHANGED);
}

/* Stores the offsets of the possible matches in ascending order, and returns their count. */
static size_t find_candidates(struct scan *scan, int64_t segment_number,
                              uint16_t offsets[SEGMENT_ENTRY_COUNT])
{
    struct bitmap selected = {};
    size_t count = 0;

    index_update_tail(scan->transaction);
    struct segment_summary summary = get_summary(scan, segment_number);
    if (!(summary.reasons & scan->search->reasons))
        return 0;
    bool has_selection = summary.earliest_seconds <= scan->until_seconds &&
                         summary.latest_seconds >= scan->since_seconds &&
                         select_by_original_facts(scan, segment_number, &selected);
    if (!has_selection && !summary.has_amendments)
        return 0;

    const uint8_t *states =
        (const uint8_t *)index_read_page(scan->transaction, segment_number, PAGE_STATES).bytes;
    if (!states)
        bitmap_fill(&selected);
    else if (summary.has_amendments)
        select_amended(states, &selected);
    for (unsigned group = 0; group < SEGMENT_GROUP_COUNT; group++)
        for (uint32_t bits = selected.words[group]; bits; bits &= bits - 1) {
            unsigned offset = group * GROUP_ENTRY_COUNT + (unsigned)__builtin_ctz(bits);
            if (!states || may_have_reason(scan, states[offset]))
                offsets[count++] = (uint16_t)offset;
        }
    return count;
}

static bool is_match(const struct scan *scan, const struct entry *artifact)
{
    const struct search *search = scan->search;

    if (!(search->reasons & REASON_BIT(artifact->reason)) ||
        (search->since.is_known && entry_get_score_time(artifact) < search->since.value) ||
        (search->until.is_known && entry_get_score_time(artifact) > search->until.value))
        return false;
    for (size_t i = 0; i < search->condition_count; i++)
        if (!term_set_matches_entry(&scan->term_sets[i], artifact))
            return false;
    return true;
}

/* Returns whether the search continues. */
static bool scan_segment(struct scan *scan, int64_t segment_number)
{
    uint16_t offsets[SEGMENT_ENTRY_COUNT];
    size_t count = find_candidates(scan, segment_number, offsets);
    struct entry artifact;

    for (size_t i = 0; i < count; i++) {
        int64_t seq = segment_number * SEGMENT_ENTRY_COUNT + 1 +
                      offsets[scan->search->newest_first ? count - 1 - i : i];
        msgpack_zone_clear(&scan->scratch);
        if (seq < scan->first_seq || seq > scan->last_seq ||
            !ledger_find_by_seq(scan->transaction, seq, &scan->scratch, &artifact) ||
            !artifact.id.bytes)
            continue;
        ledger_resolve_artifact(scan->transaction, &scan->scratch, &artifact);
        if (is_match(scan, &artifact) && !scan->visit(scan->context, &artifact, &scan->scratch))
            return false;
    }
    return !scan->transaction->error_code;
}

static bool build_term_sets(struct scan *scan, msgpack_zone *zone)
{
    const struct search *search = scan->search;

    scan->term_sets = zone_allocate(zone, search->condition_count, sizeof *scan->term_sets);
    for (size_t i = 0; scan->term_sets && i < search->condition_count; i++)
        if (!term_set_init(&scan->term_sets[i], &search->conditions[i], zone))
            return false;
    return scan->term_sets;
}

void ledger_search(struct transaction *transaction, const struct search *search, msgpack_zone *zone,
                   search_visitor *visit, void *context)
{
    struct scan scan = {.transaction = transaction,
                        .search = search,
                        .first_seq = 1,
                        .visit = visit,
                        .context = context,
                        .first_summary_segment = -1};
    int64_t head_seq = transaction->head.seq;

    scan.since_seconds = search->since.is_known ? segment_clamp_time(search->since.value) : 0;
    scan.until_seconds =
        search->until.is_known ? segment_clamp_time(search->until.value) : UINT32_MAX;
    scan.last_seq = transaction->snapshot_seq < head_seq ? transaction->snapshot_seq : head_seq;
    if (!search->newest_first)
        scan.first_seq =
            (search->after_seq < scan.last_seq ? search->after_seq : scan.last_seq) + 1;
    else if (search->after_seq && search->after_seq <= scan.last_seq)
        scan.last_seq = search->after_seq - 1;
    if (scan.first_seq > scan.last_seq ||
        !transaction_check_allocation(transaction, build_term_sets(&scan, zone) &&
                                                       msgpack_zone_init(&scan.scratch, 8192)))
        return;

    int64_t first_segment = get_segment_number(scan.first_seq);
    int64_t last_segment = get_segment_number(scan.last_seq);
    for (int64_t step = 0; step <= last_segment - first_segment; step++)
        if (!scan_segment(&scan, search->newest_first ? last_segment - step : first_segment + step))
            break;
    msgpack_zone_destroy(&scan.scratch);
}

void ledger_count_by_reason(struct transaction *transaction, int64_t counts[REASON_COUNT])
{
    int64_t state_counts[STATE_REASON_MASK + 1] = {};

    index_update_tail(transaction);
    for (int64_t segment_number = 0;
         segment_number <= get_segment_number(transaction->head.seq) && !transaction->error_code;
         segment_number++) {
        struct slice states = index_read_page(transaction, segment_number, PAGE_STATES);
        for (size_t offset = 0; offset < states.size; offset++)
            state_counts[states.bytes[offset] & STATE_REASON_MASK]++;
    }
    state_counts[REASON_NONE] = 0;
    memcpy(counts, state_counts, REASON_COUNT * sizeof *counts);
}

/* Returns REASON_NONE for an invalid `seq` or state, which only a damaged ledger has. */
static enum reason get_indexed_reason(const struct buffer *states, int64_t seq)
{
    enum reason reason =
        (uint64_t)seq - 1 < states->size ? states->bytes[seq - 1] & STATE_REASON_MASK : 0;

    return reason < REASON_COUNT ? reason : REASON_NONE;
}

static void read_all_states(struct transaction *transaction, struct buffer *states)
{
    index_update_tail(transaction);
    for (int64_t number = 0; number <= get_segment_number(transaction->head.seq); number++) {
        struct slice page = index_read_page(transaction, number, PAGE_STATES);
        if (!page.bytes)
            break;
        buffer_append(states, page.bytes, page.size);
    }
    transaction_check_allocation(transaction, !states->has_failed);
}

static bool have_same_metric(struct transaction *transaction, int64_t seq, int64_t score_seq)
{
    msgpack_zone *scratch = ledger_reset_scratch_zone(transaction);
    struct entry artifact, score;

    if (!ledger_find_by_seq(transaction, seq, scratch, &artifact) ||
        !ledger_find_by_seq(transaction, score_seq, scratch, &score))
        return false;
    ledger_resolve_artifact(transaction, scratch, &artifact);
    return slice_equals(artifact.metric, score.metric);
}

/* For recomputations, reads only the index on `source` and the state pages: a valid one has the
 * metric of its source. */
void ledger_count_replaced(struct transaction *transaction, int64_t counts[REASON_COUNT])
{
    sqlite3_stmt *rows = sql_prepare(
        transaction,
        "SELECT source, seq FROM entries WHERE source IS NOT NULL ORDER BY source DESC, seq DESC",
        nullptr);
    struct buffer states = {};
    int64_t lineage_seq = 0, latest_seq = 0;

    memset(counts, 0, REASON_COUNT * sizeof *counts);
    while (sql_step(transaction, rows)) {
        int64_t source_seq = sqlite3_column_int64(rows, 0), seq = sqlite3_column_int64(rows, 1);
        if (!lineage_seq)
            read_all_states(transaction, &states);
        if (source_seq != lineage_seq) { /* The latest replacement's row stands for the source. */
            latest_seq = seq;
            seq = lineage_seq = source_seq;
        }
        enum reason latest = get_indexed_reason(&states, latest_seq);
        counts[get_indexed_reason(&states, seq)] +=
            latest == REASON_RECOMPUTED ||
            (latest == REASON_SCORED && have_same_metric(transaction, seq, latest_seq));
    }
    buffer_free(&states);
}
