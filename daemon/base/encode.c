#include "daemon/base/encode.h"

#include "daemon/base/labels.h"
#include "schema/adapter.h"
#include "schema/ids.h"
#include "schema/json_reader.h"
#include "schema/timestamp.h"

static void encode_value(msgpack_packer *packer, const struct field *field, const void *value);

static bool is_absent(const struct field *field, const void *value)
{
    static constexpr char zeros[sizeof(int64_t)] = {};

    switch (field->type) {
    case FIELD_NAME:
    case FIELD_NOTE:
    case FIELD_BYTES:
    case FIELD_JSON:
    case FIELD_REALS:
    case FIELD_PACKED:
        return !((const struct slice *)value)->bytes;
    case FIELD_INTEGER:
    case FIELD_TIME:
    case FIELD_REAL:
    case FIELD_SHAPE:
    case FIELD_DIGEST:
        return !*(const bool *)value; /* Each starts with `is_known`. */
    case FIELD_DTYPE:
    case FIELD_ENUM:
        return !*(const unsigned *)value;
    case FIELD_ADAPTERS:
        return field->omit_if_absent && !*(const unsigned *)value;
    case FIELD_BOOL:
        return field->omit_if_absent && !*(const bool *)value;
    case FIELD_IDS:
        return !ids_are_present(value);
    case FIELD_RECORD:
        return field->record->guard_size > 0 &&
               memcmp((const char *)value + field->record->guard_offset, zeros,
                      field->record->guard_size) == 0;
    default:
        return false;
    }
}

void encode_string_map(msgpack_packer *packer, const char *const members[][2], size_t count)
{
    msgpack_pack_map(packer, count);
    for (size_t i = 0; i < count; i++) {
        pack_string(packer, members[i][0]);
        pack_string(packer, members[i][1]);
    }
}

void encode_adapters(msgpack_packer *packer, unsigned adapters)
{
    msgpack_pack_array(packer, (size_t)__builtin_popcount(adapters));
    for (int i = 0; i < ADAPTER_COUNT; i++)
        if (adapters & 1U << i)
            pack_string(packer, adapter_descriptions[i].name);
}

void encode_doubles(msgpack_packer *packer, const void *values, size_t count)
{
    double value;

    if (!values) {
        msgpack_pack_nil(packer);
        return;
    }
    msgpack_pack_array(packer, count);
    for (size_t i = 0; i < count; i++) {
        memcpy(&value, (const char *)values + i * sizeof value, sizeof value);
        msgpack_pack_double(packer, value);
    }
}

static void encode_list(msgpack_packer *packer, const struct field *item, const struct list *list)
{
    msgpack_pack_array(packer, list->count);
    for (size_t i = 0; i < list->count; i++)
        encode_value(packer, item, (const char *)list->items + i * item->size);
}

static void encode_present_value(msgpack_packer *packer, const struct field *field,
                                 const void *value)
{
    const struct optional_integer *integer = value;
    const struct slice *slice = value;

    switch (field->type) {
    case FIELD_NAME:
    case FIELD_NOTE:
        pack_slice(packer, *slice);
        break;
    case FIELD_BYTES:
        pack_bytes(packer, *slice);
        break;
    case FIELD_JSON:
        pack_json_text(packer, *slice);
        break;
    case FIELD_LABELS:
        labels_encode(packer, *slice);
        break;
    case FIELD_BOOL:
        pack_bool(packer, *(const bool *)value != field->is_negated);
        break;
    case FIELD_COUNT:
        msgpack_pack_int64(packer, *(const int64_t *)value);
        break;
    case FIELD_INTEGER:
        msgpack_pack_int64(packer, integer->value);
        break;
    case FIELD_TIME:
        pack_string(packer, format_timestamp(integer->value).text);
        break;
    case FIELD_REAL:
        msgpack_pack_double(packer, ((const struct optional_real *)value)->value);
        break;
    case FIELD_REALS:
        encode_doubles(packer, slice->bytes, slice->size / sizeof(double));
        break;
    case FIELD_SHAPE:
        pack_shape(packer, &((const struct optional_shape *)value)->value);
        break;
    case FIELD_DTYPE:
        pack_string(packer, dtype_get_name(*(const enum dtype *)value));
        break;
    case FIELD_DIGEST:
        pack_slice(packer, (struct slice){format_digest(value).text, 2 * DIGEST_BYTES});
        break;
    case FIELD_ADAPTERS:
        encode_adapters(packer, *(const unsigned *)value);
        break;
    case FIELD_ENUM:
        pack_string(packer, field->enum_names->names[*(const unsigned *)value]);
        break;
    case FIELD_PACKED:
        packer->callback(packer->data, slice->bytes, slice->size);
        break;
    case FIELD_ARRAY:
        array_encode(packer, value);
        break;
    case FIELD_IDS:
        ids_encode(packer, value);
        break;
    case FIELD_RECORD:
        encode_record(packer, field->record, value);
        break;
    case FIELD_LIST:
        encode_list(packer, field->item, value);
        break;
    case FIELD_CUSTOM:
        field->encode(packer, value);
        break;
    default:
        abort(); /* The other types occur only in parameters. */
    }
}

static void encode_value(msgpack_packer *packer, const struct field *field, const void *value)
{
    if (is_absent(field, value))
        msgpack_pack_nil(packer);
    else
        encode_present_value(packer, field, value);
}

static bool is_omitted(const struct field *field, const void *values)
{
    return field->omit_if_absent && is_absent(field, field_get_address(field, values));
}

static size_t count_members(const struct record *record, const void *values)
{
    size_t count = 0;

    for (size_t i = 0; i < record->count; i++)
        count += !is_omitted(&record->fields[i], values);
    return count;
}

static void encode_members(msgpack_packer *packer, const struct record *record, const void *values)
{
    for (size_t i = 0; i < record->count; i++) {
        const struct field *field = &record->fields[i];
        if (!is_omitted(field, values)) {
            pack_string(packer, field->name);
            encode_value(packer, field, field_get_address(field, values));
        }
    }
}

void encode_record(msgpack_packer *packer, const struct record *record, const void *values)
{
    msgpack_pack_map(packer, count_members(record, values));
    encode_members(packer, record, values);
}

void encode_merged_records(msgpack_packer *packer, const struct record *first,
                           const void *first_values, const struct record *second,
                           const void *second_values)
{
    msgpack_pack_map(packer,
                     count_members(first, first_values) + count_members(second, second_values));
    encode_members(packer, first, first_values);
    encode_members(packer, second, second_values);
}
