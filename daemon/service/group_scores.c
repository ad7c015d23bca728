#include "daemon/service/group_scores.h"

#include "daemon/base/buffer.h"
#include "daemon/base/utf8.h"
#include "daemon/ledger/upload.h"
#include "daemon/ledger/values.h"
#include "daemon/service/operand.h"

static void encode_group(msgpack_packer *packer, const struct ids *ids, const struct group *group,
                         const struct group_score *score)
{
    msgpack_pack_map(packer, score->undefined_reason ? 4 : 3);
    pack_string(packer, "group");
    if (ids->strings)
        pack_slice(packer, ids->strings[group->rows[0]]);
    else
        msgpack_pack_int64(packer, ids->numbers[group->rows[0]]);
    pack_string(packer, "n");
    msgpack_pack_uint64(packer, group->row_count);
    pack_string(packer, "score");
    if (!score->undefined_reason) {
        msgpack_pack_double(packer, score->score);
        return;
    }
    msgpack_pack_nil(packer);
    pack_string(packer, "reason");
    pack_string(packer, score->undefined_reason);
}

static bool check_group_ids(struct call *call, const struct ids *ids,
                            const struct metric_result *result)
{
    for (size_t i = 0; ids->strings && i < result->group_count; i++) {
        size_t row = result->groups[i].rows[0];
        if (ids->strings[row].size > NAME_BYTES_MAX || !slice_is_valid_utf8(ids->strings[row]))
            return call_reject(call, "groups",
                               "groups: the id at index %zu must be UTF-8 text of at most %d "
                               "bytes, without NUL",
                               row, NAME_BYTES_MAX);
    }
    return true;
}

static struct slice remove_id_prefix(struct slice stored, const struct entry *entry)
{
    return (struct slice){stored.bytes + entry->id.size, stored.size - entry->id.size};
}

static struct slice get_stored_bytes(const struct artifact *artifact)
{
    size_t id_size = artifact->entry.id.size;

    return (struct slice){artifact->groups.bytes - id_size, artifact->groups.size + id_size};
}

bool group_scores_encode(struct call *call, const struct ids *group_ids,
                         const struct metric_result *result, const struct metric_score *score,
                         struct artifact *artifact)
{
    struct entry *entry = &artifact->entry;
    struct buffer buffer = {};
    msgpack_packer packer = buffer_make_packer(&buffer);

    if (!check_group_ids(call, group_ids, result))
        return false;
    buffer_append(&buffer, entry->id.bytes, entry->id.size);
    msgpack_pack_array(&packer, result->group_count);
    for (size_t i = 0; i < result->group_count; i++)
        encode_group(&packer, group_ids, &result->groups[i], &score->groups[i]);
    struct slice stored = buffer_move_to_zone(&buffer, call->zone);
    if (!stored.bytes)
        return call_fail_out_of_memory(call);
    artifact->groups = remove_id_prefix(stored, entry);
    entry->group_count = KNOWN_INTEGER((int64_t)result->group_count);
    if (call->service->retain)
        entry->group_scores_sha256 = compute_sha256(stored.bytes, stored.size);
    return true;
}

bool group_scores_upload(struct call *call, const struct artifact *artifact)
{
    const struct digest *digest = &artifact->entry.group_scores_sha256;

    return !digest->is_known ||
           ledger_upload_values(call->service->ledger, digest, get_stored_bytes(artifact),
                                call->caller->name, call->zone, &call->failure.error);
}

void group_scores_store(struct call *call, const struct artifact *artifact)
{
    const struct digest *digest = &artifact->entry.group_scores_sha256;

    if (digest->is_known)
        values_store(call->transaction, digest, get_stored_bytes(artifact), call->caller->name);
}

static const char *get_unavailable_reason(struct call *call, const struct entry *entry)
{
    if (!artifact_is_owned(call, entry))
        return "only the artifact's creator and admins may read them";
    if (!entry->group_scores_sha256.is_known)
        return "not stored, because the daemon ran with --no-retain";
    if (values_get_size(call->transaction, &entry->group_scores_sha256) < (int64_t)entry->id.size)
        return "dropped";
    return nullptr;
}

bool group_scores_load(struct call *call, struct artifact *artifact,
                       struct slice *unavailable_reason)
{
    const struct entry *entry = &artifact->entry;
    struct slice stored;

    if (!entry->group_count.is_known)
        return true;
    *unavailable_reason = slice_from_string(get_unavailable_reason(call, entry));
    if (unavailable_reason->bytes)
        return true;
    if (!load_stored_bytes(call, &entry->group_scores_sha256, call->zone, &stored))
        return false;
    artifact->groups = remove_id_prefix(stored, entry);
    return true;
}
