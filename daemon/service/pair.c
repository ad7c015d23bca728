#include "daemon/service/pair.h"

#include "daemon/base/buffer.h"
#include "daemon/ledger/upload.h"
#include "daemon/ledger/values.h"

static const char *const pair_by_strings[PAIR_BY_COUNT] = {
    [PAIR_BY_IDS] = "ids",
    [PAIR_BY_INDEX] = "index",
    [PAIR_BY_POSITION] = "position",
};

const struct enum_names pair_by_names = {pair_by_strings, PAIR_BY_COUNT};

/* If `digest` is unknown, `ids` is absent. */
static bool load_ids(struct call *call, const struct digest *digest, msgpack_zone *zone,
                     struct ids *ids)
{
    msgpack_object object;
    struct slice packed;

    *ids = (struct ids){};
    if (!digest->is_known)
        return true;
    if (!load_stored_bytes(call, digest, zone, &packed))
        return false;
    if (msgpack_unpack(packed.bytes, packed.size, nullptr, zone, &object) != MSGPACK_UNPACK_SUCCESS)
        return call_fail_out_of_memory(call);
    return ids_decode(&object, zone, ids, &call->failure.error);
}

/* The request's own ids take precedence over the stored ones. */
static bool supply_ids(struct call *call, const struct operand *operand, struct ids *ids)
{
    if (ids_are_present(ids) || load_ids(call, &operand->ids_sha256, call->zone, ids))
        return true;
    error_prefix(&call->failure.error, "the ids of array \"%.*s\"", SLICE_ARGS(operand->name));
    return false;
}

static bool read_stored_ids(struct call *call)
{
    struct pair *pair = call->job;

    return supply_ids(call, &pair->target, &pair->target_ids) &&
           supply_ids(call, &pair->prediction, &pair->prediction_ids) &&
           supply_ids(call, &pair->weights, &pair->weights_ids);
}

/* Stored ids are loaded only if there are other ids to compare them with. */
static bool load_stored_ids(struct call *call, struct pair *pair)
{
    const struct operand *operands[] = {&pair->target, &pair->prediction, &pair->weights};
    const struct ids *ids[] = {&pair->target_ids, &pair->prediction_ids, &pair->weights_ids};
    size_t inline_count = 0, stored_count = 0;

    for (size_t i = 0; i < COUNT_OF(operands); i++) {
        inline_count += ids_are_present(ids[i]);
        stored_count += !ids_are_present(ids[i]) && operands[i]->ids_sha256.is_known;
    }
    if (stored_count == 0 || inline_count + stored_count < 2)
        return true;
    if ((call->is_deferred = call->is_on_loop))
        return false;

    struct call nested_call = {
        .service = call->service, .caller = call->caller, .zone = call->zone, .job = pair};
    pair->has_stored_ids = call_read(&nested_call, read_stored_ids);
    if (!pair->has_stored_ids)
        call->failure = nested_call.failure;
    return pair->has_stored_ids;
}

/* A target without ids is paired with the prediction by position. */
static bool check_weights_ids(struct call *call, const struct pair *pair)
{
    struct ids expected =
        ids_are_present(&pair->target_ids) ? pair->target_ids : pair->prediction_ids;
    struct ids actual = pair->weights_ids;

    if (!ids_are_present(&expected) || !ids_are_present(&actual))
        return true;
    if (!ids_unify_types(&expected, &actual, call->zone, &call->failure.error))
        return false;
    size_t index = ids_find_difference(&expected, &actual);
    return (index == expected.count && index == actual.count) ||
           call_fail(call, ERROR_ID_MISMATCH,
                     "the ids of the weights differ from the target's, first at index %zu; weights "
                     "are never reordered, so pass them in the target's order",
                     index);
}

static bool apply_inferred_ids(struct call *call, struct pair *pair)
{
    struct ids *target = &pair->target_ids, *prediction = &pair->prediction_ids;
    const struct ids *ids = ids_are_present(target) ? target : prediction;

    if (pair->is_align_requested && ids_are_present(target) != ids_are_present(prediction) &&
        !ids_are_row_counter(ids))
        return call_reject(call, "adapt",
                           "only the %s has ids, so the rows cannot be aligned; give both inputs "
                           "ids, or omit align to pair the rows by position",
                           ids == target ? "target" : "prediction");
    if (!ids_are_present(target) || !ids_are_present(prediction) ||
        (target->count == prediction->count &&
         ids_find_difference(target, prediction) == target->count)) {
        *target = *prediction = (struct ids){};
        return true;
    }
    bool is_target_counter = ids_are_row_counter(target);
    return target->count != prediction->count ||
           (!is_target_counter && !ids_are_row_counter(prediction)) ||
           call_fail(call, ERROR_ID_MISMATCH,
                     "only the %s's index is a default row counter, so the two do not identify the "
                     "same rows; if the rows are in the same order, pair them by position; "
                     "otherwise name the ids",
                     is_target_counter ? "target" : "prediction");
}

/* Ids of one side alone are refused by the metric layer, which does not know the array's name. */
static bool check_named_array_ids(struct call *call, const struct operand *operand,
                                  const struct ids *ids, const struct ids *other_ids)
{
    return !operand->name.bytes || ids_are_present(ids) || !ids_are_present(other_ids) ||
           call_fail(call, ERROR_BAD_REQUEST,
                     "array \"%.*s\" was stored without ids; pass both target_ids and "
                     "prediction_ids, or store it with ids under another name",
                     SLICE_ARGS(operand->name));
}

bool pair_resolve(struct call *call, struct pair *pair)
{
    bool has_ids = ids_are_present(&pair->target_ids) || ids_are_present(&pair->prediction_ids);
    bool is_inferred = pair->pair_by ? pair->pair_by == PAIR_BY_INDEX : !has_ids;

    if (!operand_resolve(call, &pair->target) || !operand_resolve(call, &pair->prediction) ||
        !operand_resolve(call, &pair->weights))
        return false;
    if (ids_are_present(&pair->weights_ids) && !operand_is_present(&pair->weights))
        return call_reject(call, "weights_ids", "weights_ids requires weights");
    if (pair->pair_by == PAIR_BY_POSITION)
        return (!has_ids && !ids_are_present(&pair->weights_ids)) ||
               call_reject(call, "pair_by", "pairing by position would ignore the ids; omit them");
    if (!load_stored_ids(call, pair) ||
        ((is_inferred || pair->has_stored_ids) &&
         !ids_unify_types(&pair->target_ids, &pair->prediction_ids, call->zone,
                          &call->failure.error)) ||
        !check_weights_ids(call, pair))
        return false;
    if (is_inferred)
        return apply_inferred_ids(call, pair);
    return check_named_array_ids(call, &pair->target, &pair->target_ids, &pair->prediction_ids) &&
           check_named_array_ids(call, &pair->prediction, &pair->prediction_ids, &pair->target_ids);
}

struct metric_input pair_make_metric_input(const struct pair *pair, unsigned allowed_adapters)
{
    return (struct metric_input){
        .target = pair->target.array,
        .prediction = pair->prediction.array,
        .weights = pair->weights.array,
        .target_ids = pair->target_ids,
        .prediction_ids = pair->prediction_ids,
        .adapt = allowed_adapters,
    };
}

bool pack_and_hash_ids(struct call *call, const struct ids *ids, struct slice *packed,
                       struct digest *digest)
{
    struct buffer buffer = {};
    msgpack_packer packer = buffer_make_packer(&buffer);

    *digest = (struct digest){};
    if (!ids_are_present(ids))
        return true;
    ids_encode(&packer, ids);
    *packed = buffer_move_to_zone(&buffer, call->zone);
    if (!packed->bytes)
        return call_fail_out_of_memory(call);
    *digest = compute_sha256(packed->bytes, packed->size);
    return true;
}

bool pair_compute_metadata(struct call *call, struct pair *pair, enum pair_kind kind,
                           struct entry *entry)
{
    struct array_metadata *target =
        kind == PAIR_RETAINED ? &entry->retained_target : &entry->target;
    struct array_metadata *prediction =
        kind == PAIR_RETAINED ? &entry->retained_prediction : &entry->prediction;

    *target = operand_compute_metadata(call, &pair->target);
    *prediction = operand_compute_metadata(call, &pair->prediction);
    entry->weights = operand_compute_metadata(call, &pair->weights);
    return pack_and_hash_ids(call, &pair->target_ids, &pair->packed_target_ids,
                             &entry->ids_sha256) &&
           pack_and_hash_ids(call, &pair->prediction_ids, &pair->packed_prediction_ids,
                             &entry->prediction_ids_sha256);
}

static bool upload_ids(struct call *call, const struct digest *digest, struct slice packed_ids)
{
    return ledger_upload_values(call->service->ledger, digest, packed_ids, call->caller->name,
                                call->zone, &call->failure.error);
}

bool pair_upload(struct call *call, const struct pair *pair, const struct entry *entry)
{
    return operand_upload(call, &pair->target) && operand_upload(call, &pair->prediction) &&
           operand_upload(call, &pair->weights) &&
           upload_ids(call, &entry->ids_sha256, pair->packed_target_ids) &&
           upload_ids(call, &entry->prediction_ids_sha256, pair->packed_prediction_ids);
}

/* Storing ids that were dropped after pair_resolve would undo the drop. */
static bool check_ids_storable(struct call *call, const struct pair *pair,
                               const struct operand *operand)
{
    size_t size;

    return !pair->has_stored_ids || !operand->ids_sha256.is_known ||
           get_stored_size(call, &operand->ids_sha256, &size);
}

bool pair_check_storable(struct call *call, const struct pair *pair)
{
    return operand_check_storable(call, &pair->target) &&
           operand_check_storable(call, &pair->prediction) &&
           operand_check_storable(call, &pair->weights) &&
           check_ids_storable(call, pair, &pair->target) &&
           check_ids_storable(call, pair, &pair->prediction);
}

void pair_store(struct call *call, const struct pair *pair, const struct entry *entry)
{
    operand_store(call, &pair->target);
    operand_store(call, &pair->prediction);
    operand_store(call, &pair->weights);
    if (pair->packed_target_ids.bytes)
        values_store(call->transaction, &entry->ids_sha256, pair->packed_target_ids,
                     call->caller->name);
    if (pair->packed_prediction_ids.bytes)
        values_store(call->transaction, &entry->prediction_ids_sha256, pair->packed_prediction_ids,
                     call->caller->name);
}

bool pair_load(struct call *call, const struct entry *entry, msgpack_zone *zone, struct pair *pair)
{
    return operand_load(call, &entry->retained_target, zone, &pair->target) &&
           operand_load(call, &entry->retained_prediction, zone, &pair->prediction) &&
           operand_load(call, &entry->weights, zone, &pair->weights) &&
           load_ids(call, &entry->ids_sha256, zone, &pair->target_ids) &&
           load_ids(call, &entry->prediction_ids_sha256, zone, &pair->prediction_ids);
}

bool pair_was_dropped(struct transaction *transaction, const struct entry *entry)
{
    struct digest digests[RETAINED_DIGEST_COUNT];

    entry_get_retained_digests(entry, digests);
    for (size_t i = 0; i < RETAINED_DIGEST_COUNT; i++)
        if (digests[i].is_known &&
            values_were_erased_since(transaction, &digests[i], entry->retained_at_seq))
            return true;
    return false;
}
