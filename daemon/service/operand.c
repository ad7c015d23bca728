#include "daemon/service/operand.h"

#include "daemon/ledger/upload.h"
#include "daemon/ledger/values.h"
#include "daemon/service/named_array.h"
#include "daemon/service/references.h"

constexpr size_t LOOP_ARRAY_BYTES_MAX = 64 << 10; /* A larger array would stall the event loop. */

bool get_stored_size(struct call *call, const struct digest *digest, size_t *size)
{
    int64_t stored_size = values_get_size(call->transaction, digest);

    *size = (size_t)stored_size;
    return stored_size >= 0 ||
           call_fail(call, ERROR_NOT_FOUND,
                     "the values with sha256 %s were dropped from the ledger; send them again",
                     format_digest(digest).text);
}

/* The metric layer trusts the shape, so one from a damaged ledger must be rejected here. */
static bool apply_metadata(struct call *call, const struct array_metadata *metadata,
                           struct array *array)
{
    size_t item_size = dtype_get_item_size(metadata->dtype);
    uint64_t element_count;

    array->dtype = metadata->dtype;
    array->shape = metadata->shape.value;
    return (array->dtype && shape_count_elements(&array->shape, &element_count) &&
            (item_size == 0 || element_count * item_size == array->size)) ||
           call_fail(call, ERROR_STORAGE_FAILED,
                     "the ledger is damaged: the size of a stored array does not match its shape; "
                     "run `pairscore verify`");
}

static bool read_values(struct call *call, const struct digest *digest, char *bytes, size_t size)
{
    if (values_load(call->transaction, digest, bytes, size))
        return true;
    references_report_damage(call, digest, &call->failure.error);
    return false;
}

bool load_stored_bytes(struct call *call, const struct digest *digest, msgpack_zone *zone,
                       struct slice *bytes)
{
    if (!get_stored_size(call, digest, &bytes->size))
        return false;
    char *buffer = zone_allocate(zone, bytes->size, 1);
    bytes->bytes = buffer;
    return buffer ? read_values(call, digest, buffer, bytes->size) : call_fail_out_of_memory(call);
}

bool operand_load(struct call *call, const struct array_metadata *metadata, msgpack_zone *zone,
                  struct operand *operand)
{
    struct slice bytes;

    *operand = (struct operand){.sha256 = metadata->sha256};
    if (!metadata->sha256.is_known)
        return true;
    if (!load_stored_bytes(call, &metadata->sha256, zone, &bytes))
        return false;
    operand->array = (struct array){.data = bytes.bytes, .size = bytes.size};
    return apply_metadata(call, metadata, &operand->array);
}

struct load_job {
    struct slice name;
    struct cached_array *array;
};

static bool read_named_array(struct call *call)
{
    struct load_job *job = call->job;
    struct entry entry;
    size_t size;

    if (!named_array_find(call, job->name, &entry))
        return false;
    if (!get_stored_size(call, &entry.target.sha256, &size)) {
        error_prefix(&call->failure.error, "array \"%.*s\"", SLICE_ARGS(job->name));
        return false;
    }
    struct cached_array *array = job->array = cached_array_create(job->name, size);
    if (!array)
        return call_fail_out_of_memory(call);
    array->sha256 = entry.target.sha256;
    array->ids_sha256 = entry.ids_sha256;
    array->is_shared = named_array_is_shared(call, &entry);
    array->authorized_token = call->caller->token;
    return read_values(call, &array->sha256, (char *)array->array.data, size) &&
           apply_metadata(call, &entry.target, &array->array);
}

/* Returns a new reference, or nullptr on failure. */
static struct cached_array *load_into_cache(struct call *call, struct slice name)
{
    struct array_cache *cache = &call->service->arrays;
    struct load_job job = {.name = name};
    struct call nested_call = {
        .service = call->service, .caller = call->caller, .zone = call->zone, .job = &job};
    unsigned generation = cache->generation;

    if (call_read(&nested_call, read_named_array)) {
        array_cache_add(cache, job.array, generation);
        return job.array;
    }
    call->failure = nested_call.failure;
    if (job.array)
        cached_array_release(job.array);
    return nullptr;
}

/* Returns a new reference, or nullptr if the ledger must decide whether the caller has access. */
static struct cached_array *find_in_cache(struct call *call, struct slice name)
{
    struct cached_array *array = array_cache_find(&call->service->arrays, name);

    if (!array || array->is_shared || call->caller->role == ROLE_ADMIN ||
        array->authorized_token == call->caller->token)
        return array;
    cached_array_release(array);
    return nullptr;
}

bool operand_resolve(struct call *call, struct operand *operand)
{
    if (!operand->name.bytes || operand->array.dtype)
        return true;
    struct cached_array *array = find_in_cache(call, operand->name);
    if (!array && !call->is_on_loop)
        array = load_into_cache(call, operand->name);
    if (!array) {
        call->is_deferred = call->is_on_loop;
        return false;
    }
    if (!msgpack_zone_push_finalizer(call->zone, cached_array_release, array)) {
        cached_array_release(array);
        return call_fail_out_of_memory(call);
    }
    operand->array = array->array;
    operand->sha256 = array->sha256;
    operand->ids_sha256 = array->ids_sha256;
    call->is_deferred = call->is_on_loop && array->array.size > LOOP_ARRAY_BYTES_MAX;
    return !call->is_deferred;
}

struct array_metadata operand_compute_metadata(const struct call *call, struct operand *operand)
{
    const struct array *array = &operand->array;

    if (!array->dtype)
        return (struct array_metadata){};
    for (struct payload *payload = call->payloads; payload && !operand->sha256.is_known;
         payload = payload->next)
        if (payload->bytes == array->data)
            operand->sha256 = payload_finish_digest(payload);
    if (!operand->sha256.is_known)
        operand->sha256 = compute_sha256(array->data, array->size);
    return (struct array_metadata){KNOWN_SHAPE(array->shape), array->dtype, operand->sha256};
}

static struct slice get_bytes(const struct operand *operand)
{
    return (struct slice){operand->array.data, operand->array.size};
}

bool operand_upload(struct call *call, const struct operand *operand)
{
    return operand->name.bytes ||
           ledger_upload_values(call->service->ledger, &operand->sha256, get_bytes(operand),
                                call->caller->name, call->zone, &call->failure.error);
}

bool operand_check_storable(struct call *call, const struct operand *operand)
{
    size_t size;

    return !operand->name.bytes || get_stored_size(call, &operand->sha256, &size);
}

void operand_store(struct call *call, const struct operand *operand)
{
    if (operand->array.dtype && !operand->name.bytes)
        values_store(call->transaction, &operand->sha256, get_bytes(operand), call->caller->name);
}
