/* array.put, array.share, array.get and array.list: store, share, download and list arrays. */
#include "daemon/base/buffer.h"
#include "daemon/ledger/upload.h"
#include "daemon/ledger/values.h"
#include "daemon/methods/handler.h"
#include "daemon/methods/records.h"
#include "daemon/service/named_array.h"
#include "daemon/service/pair.h"

struct named_array {
    struct entry entry;
    bool is_dropped, is_shared;
};

static const struct field named_array_fields[] = {
    FIELD(struct named_array, entry.name, "name", NAME),
    FIELD(struct named_array, entry.target.shape, "shape", SHAPE),
    FIELD(struct named_array, entry.target.dtype, "dtype", DTYPE),
    FIELD(struct named_array, entry.target.sha256, "sha256", DIGEST),
    FIELD(struct named_array, entry.ids_sha256, "ids_sha256", DIGEST),
    FIELD(struct named_array, entry.note, "key", NOTE),
    FIELD(struct named_array, entry.details, "axis_names", JSON),
    FIELD(struct named_array, entry.n, "bytes", INTEGER),
    FIELD(struct named_array, is_dropped, "dropped", BOOL),
    FIELD(struct named_array, is_shared, "shared", BOOL),
    FIELD(struct named_array, entry.created_at, "created_at", TIME),
    FIELD(struct named_array, entry.created_by, "created_by", NAME),
};

/* A digest confirms a guess of the values, so an inaccessible array has no metadata. */
static struct named_array describe_array(struct call *call, const struct entry *entry)
{
    struct named_array array = {
        .entry = {.name = entry->name,
                  .created_at = entry->created_at,
                  .created_by = entry->created_by},
        .is_dropped = values_get_size(call->transaction, &entry->target.sha256) < 0,
        .is_shared = named_array_is_shared(call, entry),
    };

    if (named_array_is_accessible(call, entry))
        array.entry = *entry;
    return array;
}

/* array.put */

constexpr size_t AXIS_NAMES_BYTES_MAX = 1 << 20;

/* Lists of struct slice. */
struct axis_names {
    struct list columns, dimensions, levels;
};

static const struct field axis_name_fields[] = {
    FIELD(struct axis_names, columns, "columns", LIST, .item = ITEM(struct slice, NOTE),
          .count_max = AXIS_NAMES_BYTES_MAX),
    FIELD(struct axis_names, dimensions, "dimensions", LIST, .item = ITEM(struct slice, NOTE),
          .count_max = SHAPE_AXES_MAX),
    FIELD(struct axis_names, levels, "levels", LIST, .item = ITEM(struct slice, NOTE),
          .count_max = AXIS_NAMES_BYTES_MAX),
};

struct put_job {
    struct operand operand;
    struct axis_names axis_names;
    struct ids ids;
    struct slice packed_ids;
    struct named_array array;
};

/* Runs before an upload, so that a forbidden request stores nothing. */
static bool check_name_access(struct call *call)
{
    struct put_job *job = call->job;
    struct entry *entry = &job->array.entry, existing;

    return !ledger_find_by_name(call->transaction, ENTRY_ARRAY, entry->name, call->zone,
                                &existing) ||
           named_array_check_access(call, &existing);
}

/* Sets *json to an object of the lists that are not empty, or leaves it absent. */
static bool format_axis_names(struct call *call, const struct axis_names *names, struct slice *json)
{
    struct buffer buffer = {};
    struct json_writer writer = buffer_make_json_writer(&buffer);

    if (names->columns.count + names->dimensions.count + names->levels.count == 0)
        return true;
    json_begin_object(&writer);
    for (size_t i = 0; i < COUNT_OF(axis_name_fields); i++) {
        const struct list *list = field_get_address(&axis_name_fields[i], names);
        if (list->count == 0)
            continue;
        json_begin_array(json_write_key(&writer, axis_name_fields[i].name));
        for (size_t j = 0; j < list->count; j++)
            json_write_slice(&writer, ((const struct slice *)list->items)[j]);
        json_end_array(&writer);
    }
    json_end_object(&writer);
    *json = buffer_move_to_zone(&buffer, call->zone);
    if (!json->bytes)
        return call_fail_out_of_memory(call);
    return json->size <= AXIS_NAMES_BYTES_MAX ||
           call_reject(call, "axis_names",
                       "the names have %s bytes as JSON, and the limit is %s; store the array "
                       "without names",
                       format_count(json->size).text, format_count(AXIS_NAMES_BYTES_MAX).text);
}

static bool prepare_put(struct call *call)
{
    struct put_job *job = call->job;
    struct entry *entry = &job->array.entry;
    const struct shape *shape = &job->operand.array.shape;

    if (!call_check_retention(call))
        return false;
    if (job->operand.name.bytes)
        return call_reject(call, "array", "array must contain values, not a ref");
    if (dtype_get_item_size(job->operand.array.dtype) == 0)
        return call_reject(call, "array",
                           "an array of dtype %s cannot be stored; convert it to a numeric dtype",
                           dtype_get_name(job->operand.array.dtype));
    if (ids_are_present(&job->ids) &&
        (shape->ndim == 0 || (uint64_t)shape->axes[0] != job->ids.count))
        return call_reject(call, "ids", "the array has shape %s but %s ids; pass one id per row",
                           format_shape(shape).text, format_count(job->ids.count).text);
    if (entry->note.bytes && !ids_are_present(&job->ids))
        return call_reject(call, "key", "key names the columns of the ids, so it requires ids");
    entry->kind = ENTRY_ARRAY;
    entry->created_by = call->caller->name;
    entry->runtime = slice_from_string(call->service->runtime.id);
    entry->target = operand_compute_metadata(call, &job->operand);
    entry->n = KNOWN_INTEGER((int64_t)job->operand.array.size);
    return format_axis_names(call, &job->axis_names, &entry->details) &&
           pack_and_hash_ids(call, &job->ids, &job->packed_ids, &entry->ids_sha256) &&
           (call->is_on_loop || call_read(call, check_name_access)) &&
           operand_upload(call, &job->operand) &&
           ledger_upload_values(call->service->ledger, &entry->ids_sha256, job->packed_ids,
                                call->caller->name, call->zone, &call->failure.error);
}

static bool has_other_axis_names(const struct entry *a, const struct entry *b)
{
    return a->details.bytes && b->details.bytes && !slice_equals(a->details, b->details);
}

/* Ids and axis names cannot be added to a name, so a repeated request succeeds without them. */
static bool is_repeated_put(const struct entry *existing, struct entry request)
{
    if (!existing->ids_sha256.is_known)
        request.ids_sha256 = existing->ids_sha256;
    return entry_is_same_request(existing, &request) && !has_other_axis_names(existing, &request);
}

static bool store_array(struct call *call)
{
    struct put_job *job = call->job;
    struct entry *entry = &job->array.entry, existing;

    if (!ledger_find_by_name(call->transaction, ENTRY_ARRAY, entry->name, call->zone, &existing))
        ledger_append_or_fail(call->transaction, entry);
    else if (!named_array_check_access(call, &existing))
        return false;
    else if (is_repeated_put(&existing, *entry))
        *entry = existing;
    else
        return call_fail(call, ERROR_CONFLICT,
                         "name \"%.*s\" is permanently bound to another array (%s, shape %s, "
                         "sha256 %s%s); use another name",
                         SLICE_ARGS(existing.name), dtype_get_name(existing.target.dtype),
                         format_shape(&existing.target.shape.value).text,
                         format_digest(&existing.target.sha256).text,
                         existing.ids_sha256.is_known &&
                                 !digest_equals(&existing.ids_sha256, &entry->ids_sha256)
                             ? ", with other ids"
                         : has_other_axis_names(&existing, entry) ? ", with other axis names"
                                                                  : "");
    operand_store(call, &job->operand);
    if (entry->ids_sha256.is_known)
        values_store(call->transaction, &entry->ids_sha256, job->packed_ids, call->caller->name);
    if (job->array.is_shared)
        named_array_share(call, entry);
    job->array = describe_array(call, entry);
    return true;
}

static void encode_put(msgpack_packer *packer, const void *job)
{
    encode_record(packer, RECORD_OF(named_array_fields), &((const struct put_job *)job)->array);
}

static const struct field put_params[] = {
    FIELD(struct put_job, array.entry.name, "name", NAME, .is_required = true),
    FIELD(struct put_job, operand, "array", OPERAND, .is_required = true),
    FIELD(struct put_job, ids, "ids", IDS),
    FIELD(struct put_job, axis_names, "axis_names", RECORD, .record = RECORD_OF(axis_name_fields)),
    FIELD(struct put_job, array.is_shared, "shared", BOOL),
    FIELD(struct put_job, array.entry.note, "key", NOTE),
};

const struct handler array_put_handler = {
    .job_size = sizeof(struct put_job),
    .params = {FIELDS(put_params)},
    .encode = encode_put,
    .executor = EXECUTOR_COMPUTE,
    .prepare = prepare_put,
    .write = store_array,
};

/* array.share */

static bool share_array(struct call *call)
{
    struct named_array *array = call->job;
    struct entry entry;

    if (!named_array_find(call, array->entry.name, &entry))
        return false;
    named_array_share(call, &entry);
    *array = describe_array(call, &entry);
    return true;
}

static const struct field share_params[] = {
    FIELD(struct named_array, entry.name, "name", NAME, .is_required = true),
};

const struct handler array_share_handler = {
    .job_size = sizeof(struct named_array),
    .params = {FIELDS(share_params)},
    .result = {FIELDS(named_array_fields)},
    .executor = EXECUTOR_COMPUTE,
    .write = share_array,
};

/* array.get */

enum input : unsigned {
    INPUT_NONE,
    INPUT_TARGET,
    INPUT_PREDICTION,
    INPUT_WEIGHTS,
    INPUT_COUNT
};

static const char *const input_strings[INPUT_COUNT] = {
    [INPUT_TARGET] = "target",
    [INPUT_PREDICTION] = "prediction",
    [INPUT_WEIGHTS] = "weights",
};

static const struct enum_names input_names = {input_strings, INPUT_COUNT};

struct get_job {
    struct slice name, id;
    enum input input;

    struct operand operand;
};

static bool load_retained_input(struct call *call, struct get_job *job)
{
    struct entry artifact;

    if (call->caller->role < ROLE_ADMIN)
        return call_fail(call, ERROR_FORBIDDEN,
                         "downloading the retained input of a score requires an admin token");
    if (!artifact_find(call, job->id, call->zone, &artifact))
        return false;

    const struct array_metadata *inputs[INPUT_COUNT] = {
        [INPUT_TARGET] = &artifact.retained_target,
        [INPUT_PREDICTION] = &artifact.retained_prediction,
        [INPUT_WEIGHTS] = &artifact.weights,
    };
    const struct array_metadata *metadata = inputs[job->input];

    if (!artifact.retained_at_seq || !metadata->sha256.is_known)
        return call_fail(call, ERROR_NOT_FOUND,
                         "\"%.*s\" has no retained %s; values are stored only with retain",
                         SLICE_ARGS(job->id), input_strings[job->input]);
    /* The bytes may be a pickle, which a client could execute by loading it. */
    if (dtype_get_item_size(metadata->dtype) == 0)
        return call_fail(call, ERROR_FORBIDDEN,
                         "an array of dtype %s is not numeric, so it cannot be downloaded",
                         dtype_get_name(metadata->dtype));
    return operand_load(call, metadata, call->zone, &job->operand);
}

static bool load_array(struct call *call)
{
    struct get_job *job = call->job;
    struct entry entry;

    if (!job->name.bytes && job->id.bytes && job->input)
        return load_retained_input(call, job);
    if (!job->name.bytes || job->id.bytes || job->input)
        return call_reject(call, "name", "specify either name, or both id and input");
    return named_array_find(call, job->name, &entry) &&
           operand_load(call, &entry.target, call->zone, &job->operand);
}

static const struct field get_params[] = {
    FIELD(struct get_job, name, "name", NAME),
    FIELD(struct get_job, id, "id", NAME),
    FIELD(struct get_job, input, "input", ENUM, .enum_names = &input_names),
};

static const struct field get_result[] = {FIELD(struct get_job, operand.array, "array", ARRAY)};

const struct handler array_get_handler = {
    .job_size = sizeof(struct get_job),
    .params = {FIELDS(get_params)},
    .result = {FIELDS(get_result)},
    .executor = EXECUTOR_LONG,
    .read = load_array,
};

/* array.list */

struct list_job {
    int64_t limit;
    struct slice after, name;

    struct list arrays; /* Of struct named_array. */
    struct slice next;
};

static bool append_array(struct call *call, const struct entry *entry)
{
    struct list_job *job = call->job;
    struct named_array *array = call_append_item(call, &job->arrays, sizeof *array);

    if (!array)
        return false;
    *array = describe_array(call, entry);
    return true;
}

static bool list_arrays(struct call *call)
{
    struct list_job *job = call->job;
    struct slice cursor = job->after;
    struct entry entry;

    if (!call_check_page_size(call, &job->limit))
        return false;
    if (job->name.bytes)
        return !ledger_find_by_name(call->transaction, ENTRY_ARRAY, job->name, call->zone,
                                    &entry) ||
               append_array(call, &entry);
    while (ledger_find_next_name(call->transaction, ENTRY_ARRAY, cursor, call->zone, &entry)) {
        if (job->arrays.count == (size_t)job->limit) {
            job->next = cursor;
            break;
        }
        if (!append_array(call, &entry))
            return false;
        cursor = entry.name;
    }
    return true;
}

static const struct field list_params[] = {
    FIELD(struct list_job, limit, "limit", COUNT),
    FIELD(struct list_job, after, "after", NAME),
    FIELD(struct list_job, name, "name", NAME),
};

static const struct field list_result[] = {
    FIELD(struct list_job, arrays, "arrays", RECORD_LIST(struct named_array, named_array_fields)),
    FIELD(struct list_job, next, "next", NAME),
};

const struct handler array_list_handler = {
    .job_size = sizeof(struct list_job),
    .params = {FIELDS(list_params)},
    .result = {FIELDS(list_result)},
    .executor = EXECUTOR_QUERY,
    .read = list_arrays,
};
