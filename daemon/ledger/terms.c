#include "daemon/ledger/terms.h"

#include "daemon/base/labels.h"

bool entry_visit_terms(const struct entry *entry, term_visitor *visit, void *context)
{
    const struct {
        enum term_kind kind;
        struct slice value;
    } terms[] = {
        {TERM_KIND, slice_from_string(entry_kind_names.names[entry->kind])},
        {TERM_METRIC, entry->metric},
        {TERM_VERSION, entry->metric_version},
        {TERM_EVALUATION, entry->evaluation},
        {TERM_DIGEST, digest_get_bytes(&entry->target.sha256)},
        {TERM_DIGEST, digest_get_bytes(&entry->retained_target.sha256)},
        {TERM_DIGEST, digest_get_bytes(&entry->prediction.sha256)},
        {TERM_DIGEST, digest_get_bytes(&entry->retained_prediction.sha256)},
        {TERM_DIGEST, digest_get_bytes(&entry->weights.sha256)},
        {TERM_DIGEST, digest_get_bytes(&entry->ids_sha256)},
        {TERM_DIGEST, digest_get_bytes(&entry->prediction_ids_sha256)},
    };

    for (size_t i = 0; i < COUNT_OF(terms); i++)
        if (terms[i].value.bytes && !visit(context, terms[i].kind, terms[i].value))
            return false;
    for (struct slice remaining = entry->labels, label; labels_take_next(&remaining, &label);)
        if (!visit(context, TERM_LABEL, label))
            return false;
    for (size_t offset = 0; offset + DIGEST_BYTES <= entry->part_digests.size;
         offset += DIGEST_BYTES)
        if (!visit(context, TERM_DIGEST,
                   (struct slice){entry->part_digests.bytes + offset, DIGEST_BYTES}))
            return false;
    return true;
}
