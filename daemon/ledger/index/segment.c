#include "daemon/ledger/index/segment.h"

#include "schema/timestamp.h"

constexpr size_t POSTING_PROBES_MAX = 8; /* The stored pages depend on it. */

uint64_t hash_term(enum term_kind kind, struct slice value)
{
    constexpr uint64_t golden_ratio = UINT64_C(0x9e3779b97f4a7c15);
    uint64_t hash = value.size << 8 | kind;

    for (size_t offset = 0; offset <= value.size; offset += 8) {
        uint64_t word = 0;
        if (value.size - offset >= 8)
            memcpy(&word, value.bytes + offset, 8);
        else
            memcpy(&word, value.bytes + offset, value.size - offset);
        hash = (hash ^ word) * golden_ratio;
        hash ^= hash >> 32;
    }
    hash *= golden_ratio;
    return hash ^ hash >> 29;
}

uint32_t segment_clamp_time(int64_t time_us)
{
    int64_t seconds = time_us / MICROSECONDS_PER_SECOND;

    return seconds < 0 ? 0 : seconds > UINT32_MAX ? UINT32_MAX : (uint32_t)seconds;
}

void segment_apply_decision(const struct entry *decision, uint8_t *state,
                            struct segment_summary *summary)
{
    *state =
        (uint8_t)(decision->reason | STATE_CHANGED | (decision->amendment_seq ? STATE_AMENDED : 0));
    summary->reasons |= REASON_BIT(decision->reason);
    summary->has_amendments |= decision->amendment_seq != 0;
}

struct entry_position {
    struct index_segment *segment;
    uint16_t offset;
};

static bool add_posting(void *context, enum term_kind kind, struct slice value)
{
    const struct entry_position *position = context;
    uint64_t hash = hash_term(kind, value);
    struct buffer *page = &position->segment->postings[hash % POSTING_PAGE_COUNT];
    struct posting posting = {make_posting_tag(hash, position->offset / GROUP_ENTRY_COUNT),
                              UINT32_C(1) << position->offset % GROUP_ENTRY_COUNT};
    struct posting *postings = (struct posting *)page->bytes;

    /* This group's postings are last on the page. Missing one only adds a harmless duplicate. */
    for (size_t i = page->size / sizeof posting, probe_count = 0;
         i-- > 0 && probe_count < POSTING_PROBES_MAX; probe_count++)
        if (postings[i].tag == posting.tag) {
            postings[i].members |= posting.members;
            return true;
        }
    buffer_append(page, &posting, sizeof posting);
    return !page->has_failed;
}

bool segment_add_entry(struct index_segment *segment, const struct entry *entry)
{
    struct entry_position position = {segment, get_segment_offset(entry->seq)};
    uint32_t seconds = segment_clamp_time(entry_get_score_time(entry));
    struct segment_summary *summary = &segment->summary;

    if (entry->subject_seq > 0 &&
        get_segment_number(entry->subject_seq) == get_segment_number(entry->seq))
        segment_apply_decision(entry, &segment->states[get_segment_offset(entry->subject_seq)],
                               summary);
    if (!entry->id.bytes || !entry->reason)
        return true;
    segment->states[position.offset] = (uint8_t)entry->reason;
    segment->times[position.offset] = seconds;
    if (seconds < summary->earliest_seconds || !summary->reasons)
        summary->earliest_seconds = seconds;
    if (seconds > summary->latest_seconds)
        summary->latest_seconds = seconds;
    summary->reasons |= REASON_BIT(entry->reason);
    return entry_visit_terms(entry, add_posting, &position);
}

struct slice segment_get_page(const struct index_segment *segment, int page)
{
    switch (page) {
    case PAGE_STATES:
        return (struct slice){(const char *)segment->states, sizeof segment->states};
    case PAGE_TIMES:
        return (struct slice){(const char *)segment->times, sizeof segment->times};
    case PAGE_SUMMARY:
        return (struct slice){(const char *)&segment->summary, sizeof segment->summary};
    default: {
        const struct buffer *postings = &segment->postings[page];
        return postings->size ? (struct slice){postings->bytes, postings->size}
                              : slice_from_string("");
    }
    }
}

void segment_free(struct index_segment *segment)
{
    for (int i = 0; i < POSTING_PAGE_COUNT; i++)
        buffer_free(&segment->postings[i]);
    *segment = (struct index_segment){};
}
