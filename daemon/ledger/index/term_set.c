#include "daemon/ledger/index/term_set.h"

struct keyed_term {
    uint32_t key; /* The bits of the hash that the index stores. */
    struct slice value;
};

/* A key is a posting's tag with the page number instead of the group number. */
static uint32_t make_key(uint64_t hash)
{
    return make_posting_tag(hash, hash % POSTING_PAGE_COUNT);
}

static int compare_keys(const void *left, const void *right)
{
    const struct keyed_term *a = left, *b = right;

    return (a->key > b->key) - (a->key < b->key);
}

static int compare_terms(const void *left, const void *right)
{
    const struct keyed_term *a = left, *b = right;

    return a->key != b->key ? compare_keys(a, b) : slice_compare(a->value, b->value);
}

bool term_set_init(struct term_set *set, const struct search_condition *condition,
                   msgpack_zone *zone)
{
    struct keyed_term *terms = zone_allocate(zone, condition->count, sizeof *terms);

    if (!terms)
        return false;
    *set = (struct term_set){.kind = condition->kind, .terms = terms, .count = condition->count};
    for (size_t i = 0; i < set->count; i++) {
        uint64_t hash = hash_term(set->kind, condition->values[i]);
        terms[i] = (struct keyed_term){make_key(hash), condition->values[i]};
        set->page_mask |= UINT64_C(1) << hash % POSTING_PAGE_COUNT;
    }
    qsort(terms, set->count, sizeof *terms, compare_terms);
    return true;
}

void term_set_select_entries(const struct term_set *set, int page, struct slice bytes,
                             uint32_t members[SEGMENT_GROUP_COUNT])
{
    const struct posting *postings = (const struct posting *)bytes.bytes;

    for (size_t i = 0; i < bytes.size / sizeof *postings; i++) {
        unsigned group = get_posting_group(postings[i]);
        struct keyed_term probe = {.key = postings[i].tag - group + (unsigned)page};
        /* A fast path for the common case of one term: this is the innermost loop of a search. */
        if (set->count == 1 ? set->terms->key == probe.key
                            : !!bsearch(&probe, set->terms, set->count, sizeof probe, compare_keys))
            members[group] |= postings[i].members;
    }
}

static bool is_missing_from_set(void *context, enum term_kind kind, struct slice value)
{
    const struct term_set *set = context;

    if (kind != set->kind)
        return true;
    struct keyed_term probe = {make_key(hash_term(kind, value)), value};
    return !bsearch(&probe, set->terms, set->count, sizeof probe, compare_terms);
}

bool term_set_matches_entry(const struct term_set *set, const struct entry *entry)
{
    return !entry_visit_terms(entry, is_missing_from_set, (void *)set);
}
