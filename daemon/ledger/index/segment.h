/* segment.h: the search index of 4,096 consecutive entries, and its stored format. Private to
 * ledger/.
 *
 * A B-tree on digests or labels would dirty a random database page for every score. Instead, a
 * segment is built in memory and written once when it is full, and a search reads one page per
 * segment and term. A segment is a pure function of the entries, so `verify` can rebuild and
 * compare it.
 *
 * Page p of segment s is the row of `index_pages` with key p * 2^32 + s, so the pages that one
 * search reads are adjacent. All numbers are little-endian.
 *
 *   0 to 63  the postings of the terms whose hash modulo 64 is p, in insertion order
 *   64       a state byte for each entry
 *   65       the score time of each entry, in seconds, as a uint32
 *   66       a summary, which lets a search skip most segments
 *
 * A later decision updates the state and the summary. The other pages are immutable.
 *
 * The index may yield false positives, so a search checks each candidate against its entry. */
#ifndef DAEMON_LEDGER_INDEX_SEGMENT_H
#define DAEMON_LEDGER_INDEX_SEGMENT_H

#include "daemon/base/buffer.h"
#include "daemon/ledger/terms.h"

constexpr int SEGMENT_ENTRY_COUNT = 4096;
constexpr int GROUP_ENTRY_COUNT = 32;
constexpr int SEGMENT_GROUP_COUNT = SEGMENT_ENTRY_COUNT / GROUP_ENTRY_COUNT;
constexpr int POSTING_PAGE_COUNT = 64;

enum {
    PAGE_STATES = POSTING_PAGE_COUNT,
    PAGE_TIMES,
    PAGE_SUMMARY,
    PAGE_COUNT,
};

/* The bits of a state byte. */
enum : uint8_t {
    STATE_REASON_MASK = 0x3f, /* The current reason, or 0 if not an artifact or refusal. */
    STATE_CHANGED = 0x40,     /* A later entry has set its status. */
    STATE_AMENDED = 0x80,     /* Its postings and time may be stale. */
};

/* The entries of one group that have a term. A term thus costs at most 1 KiB per segment. */
struct posting {
    uint32_t tag;     /* The high 25 bits of the term's hash, then the 7-bit group number. */
    uint32_t members; /* One bit per entry of the group. */
};

struct segment_summary {
    uint64_t reasons;        /* The REASON_BIT of every reason that an entry has ever had. */
    uint64_t has_amendments; /* 1 if any entry is amended, otherwise 0. */
    uint32_t earliest_seconds, latest_seconds;
};

static_assert(sizeof(struct posting) == 8 && sizeof(struct segment_summary) == 24,
              "these structs are stored verbatim");

/* Initialize with {}. */
struct index_segment {
    struct buffer postings[POSTING_PAGE_COUNT];
    uint8_t states[SEGMENT_ENTRY_COUNT];
    uint32_t times[SEGMENT_ENTRY_COUNT];
    struct segment_summary summary;
};

static inline int64_t get_segment_number(int64_t seq)
{
    return (seq - 1) / SEGMENT_ENTRY_COUNT;
}

static inline uint16_t get_segment_offset(int64_t seq)
{
    return (uint16_t)((uint64_t)(seq - 1) % SEGMENT_ENTRY_COUNT);
}

static inline int64_t make_page_key(int64_t segment_number, int page)
{
    return ((int64_t)page << 32) + segment_number;
}

uint64_t hash_term(enum term_kind kind, struct slice value);

static inline uint32_t make_posting_tag(uint64_t hash, unsigned group)
{
    return (uint32_t)(hash >> 32) / SEGMENT_GROUP_COUNT * SEGMENT_GROUP_COUNT + group;
}

static inline unsigned get_posting_group(struct posting posting)
{
    return posting.tag % SEGMENT_GROUP_COUNT;
}

/* Converts a timestamp to seconds, clamped to the range of uint32_t. */
uint32_t segment_clamp_time(int64_t time_us);

/* Applies `decision` to the `state` of its subject and the `summary` of the subject's segment. */
void segment_apply_decision(const struct entry *decision, uint8_t *state,
                            struct segment_summary *summary);

/* Adds the segment's next entry, and applies it to its subject if that is in the same segment.
 * Fails if out of memory. */
[[nodiscard]] bool segment_add_entry(struct index_segment *segment, const struct entry *entry);

/* The result is valid until `segment` is modified. */
struct slice segment_get_page(const struct index_segment *segment, int page);

/* Frees the postings and resets `segment` to {}. */
void segment_free(struct index_segment *segment);

#endif
