#include "client/cli/support/digest_filter.h"

#include <stdlib.h>

#include "client/cli/support/allocation.h"
#include "client/cli/support/array_input.h"
#include "client/cli/support/member.h"
#include "client/cli/support/output.h"
#include "client/cli/support/remote.h"
#include "schema/digest.h"

struct array_digests {
    struct short_string hex_digest; /* Of the complete array. */
    struct digest *batch_digests;   /* nullptr if the array fits in one batch. */
    size_t batch_count;
    int64_t row_count;
};

static void append_array(struct digest_filter *filter, struct array_digests digests)
{
    filter->arrays = check_allocation(
        reallocarray(filter->arrays, filter->array_count + 1, sizeof *filter->arrays));
    filter->arrays[filter->array_count++] = digests;
}

static struct array_digests parse_digest_option(const char *hex)
{
    struct digest digest;

    if (!parse_hex(slice_from_string(hex), digest.bytes, sizeof digest.bytes))
        die(EXIT_USAGE, "--sha256: expected 64 hexadecimal digits, got \"%s\"", hex);
    return (struct array_digests){.hex_digest = format_digest(&digest)};
}

static struct array_digests hash_input_file(struct invocation *invocation, const char *spec)
{
    msgpack_zone *zone = check_allocation(msgpack_zone_new(MSGPACK_ZONE_CHUNK_SIZE));
    struct array array = read_input_array(spec, zone);
    int64_t batch_rows = get_batch_row_count(invocation, &array);
    struct digest digest = compute_sha256(array.data, array.size);
    struct array_digests digests = {
        .hex_digest = format_digest(&digest),
        .row_count = array.shape.ndim > 0 ? array.shape.axes[0] : 0,
    };

    if (digests.row_count > batch_rows && array.size > 0) {
        digests.batch_count = (size_t)((digests.row_count + batch_rows - 1) / batch_rows);
        digests.batch_digests =
            check_allocation(calloc(digests.batch_count, sizeof *digests.batch_digests));
        for (size_t i = 0; i < digests.batch_count; i++) {
            struct array batch = slice_array_rows(&array, (int64_t)i * batch_rows, batch_rows);
            digests.batch_digests[i] = compute_sha256(batch.data, batch.size);
        }
    }
    msgpack_zone_free(zone);
    return digests;
}

static struct array_digests fetch_stored_digest(struct invocation *invocation, const char *name)
{
    struct short_string hex_digest = {};
    struct pairscore_value *page = nullptr;
    const struct pairscore_value *array;

    do {
        page = fetch_next_page(invocation, pairscore_request("array.list"), page);
        for (size_t i = 0; (array = member_get_item(page, "arrays", i)); i++)
            if (member_equals(array, "name", name))
                snprintf(hex_digest.text, sizeof hex_digest.text, "%s",
                         member_get_string(array, "sha256"));
    } while (!*hex_digest.text && pairscore_get(page, "next"));
    pairscore_free(page);
    if (!*hex_digest.text)
        die(EXIT_USAGE,
            "no stored array is named \"%s\", or it is private; see pairscore array list", name);
    return (struct array_digests){.hex_digest = hex_digest};
}

void digest_filter_init(struct digest_filter *filter, struct invocation *invocation)
{
    const char *value;

    *filter = (struct digest_filter){};
    for (size_t i = 0; (value = get_option_at(invocation, "sha256", i)); i++)
        append_array(filter, parse_digest_option(value));
    for (size_t i = 0; (value = get_option_at(invocation, "input", i)); i++)
        append_array(filter, *value == '@' ? fetch_stored_digest(invocation, value + 1)
                                           : hash_input_file(invocation, value));
}

void digest_filter_put(struct pairscore_request *request, const struct digest_filter *filter)
{
    if (filter->array_count == 0)
        return;
    pairscore_begin_list(request, "sha256");
    for (size_t i = 0; i < filter->array_count; i++) {
        const struct array_digests *digests = &filter->arrays[i];
        pairscore_put_text(request, nullptr, digests->hex_digest.text);
        if (digests->batch_digests)
            pairscore_put_text(request, nullptr, format_digest(&digests->batch_digests[0]).text);
    }
    pairscore_end(request);
}

/* Searches `value` recursively. */
static bool contains_string(const struct pairscore_value *value, const char *text)
{
    for (size_t i = 0; i < pairscore_count(value); i++)
        if (contains_string(pairscore_at(value, i), text))
            return true;
    return slice_equals_string(slice_from_string(pairscore_text(value)), text);
}

/* Returns how many leading batches have their digest in `evidence`. */
static size_t count_matching_batches(const struct array_digests *digests,
                                     const struct pairscore_value *evidence)
{
    size_t count = 0;

    while (count < digests->batch_count &&
           contains_string(evidence, format_digest(&digests->batch_digests[count]).text))
        count++;
    return count;
}

bool digest_filter_accepts(const struct digest_filter *filter,
                           const struct pairscore_value *artifact)
{
    const struct pairscore_value *evidence = pairscore_get(artifact, "evidence");
    bool has_partial_match = false;

    for (size_t i = 0; i < filter->array_count; i++) {
        const struct array_digests *digests = &filter->arrays[i];
        size_t match_count = count_matching_batches(digests, evidence);
        bool has_all_batches = match_count > 0 && match_count == digests->batch_count &&
                               member_get_integer(evidence, "n") == digests->row_count;

        if (has_all_batches || contains_string(evidence, digests->hex_digest.text))
            return true;
        has_partial_match |= match_count > 0;
    }
    return !has_partial_match;
}

void digest_filter_free(struct digest_filter *filter)
{
    for (size_t i = 0; i < filter->array_count; i++)
        free(filter->arrays[i].batch_digests);
    free(filter->arrays);
}
