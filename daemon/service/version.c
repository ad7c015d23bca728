#include "daemon/service/version.h"

#include <ctype.h>

constexpr size_t ABBREVIATION_DIGITS_MIN = 7;
constexpr size_t SHA1_DIGITS = 40;
constexpr size_t SHA256_DIGITS = 64;

bool version_is_commit(struct slice name)
{
    for (size_t i = 0; i < name.size; i++)
        if (!isxdigit((unsigned char)name.bytes[i]))
            return false;
    return name.size >= ABBREVIATION_DIGITS_MIN && name.size <= SHA256_DIGITS;
}

static bool has_prefix(struct slice name, struct slice prefix)
{
    return name.size >= prefix.size && memcmp(name.bytes, prefix.bytes, prefix.size) == 0;
}

static bool is_abbreviation(struct slice abbreviation, struct slice commit)
{
    return (commit.size == SHA1_DIGITS || commit.size == SHA256_DIGITS) &&
           version_is_commit(commit) && abbreviation.size < commit.size &&
           has_prefix(commit, abbreviation);
}

struct version_match version_find(struct transaction *transaction, struct slice name,
                                  msgpack_zone *zone)
{
    struct version_match match = {};
    bool is_exact = name.bytes && ledger_find_by_name(transaction, ENTRY_VERSION, name, zone,
                                                      &match.registration);

    match.is_registered = is_exact;
    match.last_seq = is_exact ? match.registration.seq : 0;
    if (!name.bytes || !version_is_commit(name))
        return match;

    /* Every other match starts with the same digits, so the candidates are adjacent. */
    struct slice prefix = {name.bytes, ABBREVIATION_DIGITS_MIN};
    struct entry candidate;
    size_t commit_count = 0;
    bool has_conflict = false;
    bool has_candidate =
        ledger_find_by_name(transaction, ENTRY_VERSION, prefix, zone, &candidate) ||
        ledger_find_next_name(transaction, ENTRY_VERSION, prefix, zone, &candidate);

    for (; has_candidate && has_prefix(candidate.name, prefix);
         has_candidate =
             ledger_find_next_name(transaction, ENTRY_VERSION, candidate.name, zone, &candidate)) {
        bool is_full_commit = is_abbreviation(name, candidate.name);

        if (!is_full_commit && !is_abbreviation(candidate.name, name))
            continue;
        if (!match.last_seq)
            match.registration = candidate;
        commit_count += is_full_commit;
        has_conflict |= candidate.is_affected != match.registration.is_affected ||
                        candidate.adapt != match.registration.adapt;
        match.last_seq = candidate.seq > match.last_seq ? candidate.seq : match.last_seq;
    }
    match.is_registered = match.last_seq && !has_conflict && (is_exact || commit_count <= 1);
    return match;
}
