#include "client/lib/request.h"

#include <arpa/inet.h>

#include "client/lib/value.h"
#include "schema/adapter.h"
#include "schema/unique_id.h"

constexpr size_t BORROW_BYTES_MIN = 4096;
constexpr size_t MSGID_OFFSET = 3; /* After the envelope's header, the type and the uint32 tag. */
constexpr uint8_t TYPE_ARRAY32 = 0xdd;
constexpr uint8_t TYPE_MAP32 = 0xdf;

/* Caller-owned bytes that precede byte `offset` of `copied_bytes` in the message. */
struct borrowed_buffer {
    size_t offset;
    struct slice bytes;
};

static void set_build_error(struct pairscore_request *request, const char *build_error)
{
    if (request && !request->build_error)
        request->build_error = build_error;
}

static int append_bytes(void *context, const char *bytes, size_t size)
{
    struct pairscore_request *request = context;

    if (!request || request->build_error)
        return -1;
    struct borrowed_buffer borrowed = {request->copied_bytes.size, {bytes, size}};
    int status = bytes == request->borrowable_data && size >= BORROW_BYTES_MIN
                     ? msgpack_sbuffer_write(&request->borrowed_buffers, (const char *)&borrowed,
                                             sizeof borrowed)
                     : msgpack_sbuffer_write(&request->copied_bytes, bytes, size);
    if (status != 0)
        set_build_error(request, "the client ran out of memory");
    request->size += size;
    return status;
}

static void overwrite_uint32(struct pairscore_request *request, size_t offset, uint32_t number)
{
    uint32_t big_endian = htonl(number);

    if (!request->build_error)
        memcpy(request->copied_bytes.data + offset, &big_endian, sizeof big_endian);
}

static void open_container(struct pairscore_request *request, bool is_map)
{
    const unsigned char header[5] = {is_map ? TYPE_MAP32 : TYPE_ARRAY32};

    if (!request || request->depth == COUNT_OF(request->open_containers)) {
        set_build_error(request, "its lists and maps are nested too deeply");
        return;
    }
    request->open_containers[request->depth++] =
        (struct container){request->copied_bytes.size + 1, 0, is_map};
    append_bytes(request, (const char *)header, sizeof header);
}

static void close_container(struct pairscore_request *request)
{
    const struct container *container = &request->open_containers[--request->depth];

    overwrite_uint32(request, container->count_offset, container->count);
}

struct pairscore_request *pairscore_request(const char *method)
{
    /* A newer daemon may have methods that methods.def lacks. */
    static const struct method unknown_method = {.is_idempotent = false, .writes = true};
    const struct method *known_method = method_find(slice_from_string(method));
    struct pairscore_request *request = calloc(1, sizeof *request);

    if (!request)
        return nullptr;
    request->method = known_method ? known_method : &unknown_method;
    request->needs_id = request->method->needs_id;
    msgpack_packer_init(&request->packer, request, append_bytes);
    msgpack_pack_array(&request->packer, 4);
    msgpack_pack_int(&request->packer, 0);
    msgpack_pack_fix_uint32(&request->packer, 0);
    pack_string(&request->packer, method);
    msgpack_pack_array(&request->packer, 1);
    open_container(request, true);
    return request;
}

msgpack_packer *request_begin_value(struct pairscore_request *request, const char *key)
{
    static msgpack_packer discarding_packer = {nullptr, append_bytes};

    if (!request)
        return &discarding_packer;
    struct container *container = &request->open_containers[request->depth - 1];
    container->count++;
    if (container->is_map != (key != nullptr))
        set_build_error(request, "`key` must be non-NULL in a map and NULL in a list");
    if (key)
        pack_string(&request->packer, key);
    if (key && request->depth == 1 && strcmp(key, "id") == 0)
        request->needs_id = false;
    return &request->packer;
}

void pairscore_begin_list(struct pairscore_request *request, const char *key)
{
    request_begin_value(request, key);
    open_container(request, false);
}

void pairscore_begin_map(struct pairscore_request *request, const char *key)
{
    request_begin_value(request, key);
    open_container(request, true);
}

void pairscore_end(struct pairscore_request *request)
{
    if (request && request->depth > 1)
        close_container(request);
    else
        set_build_error(request, "pairscore_end was called with no open list or map");
}

void pairscore_put_text(struct pairscore_request *request, const char *key, const char *text)
{
    if (text)
        pack_string(request_begin_value(request, key), text);
}

void pairscore_put_integer(struct pairscore_request *request, const char *key, int64_t value)
{
    msgpack_pack_int64(request_begin_value(request, key), value);
}

void pairscore_put_real(struct pairscore_request *request, const char *key, double value)
{
    msgpack_pack_double(request_begin_value(request, key), value);
}

void pairscore_put_bool(struct pairscore_request *request, const char *key, bool value)
{
    pack_bool(request_begin_value(request, key), value);
}

void pairscore_put_value(struct pairscore_request *request, const char *key,
                         const struct pairscore_value *value)
{
    if (value)
        msgpack_pack_object(request_begin_value(request, key), value->object);
}

void request_put_array(struct pairscore_request *request, const char *key,
                       const struct array *array)
{
    if (!request || array->dtype == DTYPE_NONE)
        return;
    msgpack_packer *packer = request_begin_value(request, key);
    request->borrowable_data = array->data;
    array_encode(packer, array);
    request->borrowable_data = nullptr;
}

/* Returns an error message if `source` is invalid, otherwise nullptr. */
static const char *convert_array(const struct pairscore_array *source, struct array *array)
{
    bool is_big_endian = false;
    uint64_t count;

    array->dtype = source->dtype ? dtype_parse(slice_from_string(source->dtype), &is_big_endian)
                                 : DTYPE_FLOAT64;
    if (dtype_get_item_size(array->dtype) == 0 || is_big_endian)
        return "an array's dtype must be a numeric type in native byte order, such as \"float32\"";
    if (source->ndim < 0 || source->ndim > SHAPE_AXES_MAX)
        return "an array's ndim must be between 0 and 8";
    array->shape.ndim = source->ndim;
    memcpy(array->shape.axes, source->shape, sizeof array->shape.axes);
    if (!shape_count_elements(&array->shape, &count) || count > UINT32_MAX)
        return "an array's shape has a negative axis or too many elements for one message";
    if (count > 0 && !source->data)
        return "an array has a non-empty shape, but its data is NULL";
    array->data = source->data;
    array->size = count * dtype_get_item_size(array->dtype);
    return nullptr;
}

void pairscore_put_array(struct pairscore_request *request, const char *key,
                         const struct pairscore_array *array)
{
    struct array converted = {};

    if (array->ref) {
        pairscore_begin_map(request, key);
        pairscore_put_text(request, "ref", array->ref);
        pairscore_end(request);
    } else if (array->data || array->ndim) {
        set_build_error(request, convert_array(array, &converted));
        request_put_array(request, key, &converted);
    }
}

void pairscore_put_ids(struct pairscore_request *request, const char *key,
                       const struct pairscore_ids *ids)
{
    if (ids->numbers) {
        struct pairscore_array numbers = {ids->numbers, "int64", 1, {(int64_t)ids->count}, nullptr};
        pairscore_put_array(request, key, &numbers);
    } else if (ids->strings) {
        msgpack_packer *packer = request_begin_value(request, key);
        msgpack_pack_array(packer, ids->count);
        for (size_t i = 0; i < ids->count; i++)
            pack_string(packer, ids->strings[i]);
    }
}

void request_put_adapters(struct pairscore_request *request, const char *key, unsigned adapters)
{
    if (!adapters)
        return;
    pairscore_begin_list(request, key);
    for (int i = 0; i < ADAPTER_COUNT; i++)
        if (adapters & 1U << i)
            pairscore_put_text(request, nullptr, adapter_descriptions[i].name);
    pairscore_end(request);
}

void pairscore_put_pair(struct pairscore_request *request, const struct pairscore_pair *pair)
{
    unsigned adapters = 0;

    pairscore_put_array(request, "target", &pair->target);
    pairscore_put_array(request, "prediction", &pair->prediction);
    pairscore_put_array(request, "weights", &pair->weights);
    pairscore_put_ids(request, "target_ids", &pair->target_ids);
    pairscore_put_ids(request, "prediction_ids", &pair->prediction_ids);
    pairscore_put_text(request, "metric", pair->metric);
    pairscore_put_text(request, "id", pair->id);
    pairscore_put_text(request, "evaluation", pair->evaluation);
    pairscore_put_text(request, "supersedes", pair->supersedes);
    if (pair->adapt && !adapters_parse(slice_from_string(pair->adapt), &adapters))
        set_build_error(request, "`adapt` has an unknown adapter; expected column, widen or align");
    request_put_adapters(request, "adapt", adapters);
    if (pair->retain)
        pairscore_put_bool(request, "retain", true);
    if (pair->label_count > 0) {
        pairscore_begin_map(request, "labels");
        for (size_t i = 0; i < pair->label_count; i++)
            pairscore_put_text(request, pair->labels[i].key, pair->labels[i].value);
        pairscore_end(request);
    }
}

void request_finish(struct pairscore_request *request, uint32_t msgid)
{
    char id[UNIQUE_ID_LENGTH + 1];

    if (request->depth > 1)
        set_build_error(request, "a list or map was not closed with pairscore_end");
    if (request->needs_id) {
        unique_id_generate(id);
        pairscore_put_text(request, "id", id);
    }
    close_container(request);
    overwrite_uint32(request, MSGID_OFFSET, msgid);
    request->msgid = msgid;
}

size_t request_fill_iovecs(const struct pairscore_request *request, size_t offset,
                           struct iovec *iovecs, size_t capacity)
{
    const struct borrowed_buffer *borrowed =
        (const struct borrowed_buffer *)request->borrowed_buffers.data;
    size_t borrowed_count = request->borrowed_buffers.size / sizeof *borrowed;
    size_t count = 0;

    /* Even segments are ranges of `copied_bytes`; odd segments are the borrowed buffers between
     * them. */
    for (size_t i = 0; i <= 2 * borrowed_count && count < capacity; i++) {
        size_t start = i > 1 ? borrowed[i / 2 - 1].offset : 0;
        size_t end = i / 2 < borrowed_count ? borrowed[i / 2].offset : request->copied_bytes.size;
        struct slice segment =
            i % 2 ? borrowed[i / 2].bytes
                  : (struct slice){request->copied_bytes.data + start, end - start};
        if (offset < segment.size)
            iovecs[count++] = (struct iovec){(char *)segment.bytes + offset, segment.size - offset};
        offset -= offset < segment.size ? offset : segment.size;
    }
    return count;
}

void request_free(struct pairscore_request *request)
{
    if (!request)
        return;
    msgpack_sbuffer_destroy(&request->copied_bytes);
    msgpack_sbuffer_destroy(&request->borrowed_buffers);
    free(request);
}
