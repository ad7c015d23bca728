#include "schema/json_reader.h"

void pack_json(msgpack_packer *packer, json_t *value,
               bool (*decode_placeholder)(const json_t *value, double *real))
{
    double real = json_real_value(value);

    if (json_is_integer(value)) {
        msgpack_pack_int64(packer, json_integer_value(value));
    } else if (json_is_real(value) || (decode_placeholder && decode_placeholder(value, &real))) {
        msgpack_pack_double(packer, real);
    } else if (json_is_string(value)) {
        pack_slice(packer, (struct slice){json_string_value(value), json_string_length(value)});
    } else if (json_is_boolean(value)) {
        pack_bool(packer, json_is_true(value));
    } else if (json_is_array(value)) {
        msgpack_pack_array(packer, json_array_size(value));
        for (size_t i = 0; i < json_array_size(value); i++)
            pack_json(packer, json_array_get(value, i), decode_placeholder);
    } else if (json_is_object(value)) {
        msgpack_pack_map(packer, json_object_size(value));
        for (void *member = json_object_iter(value); member;
             member = json_object_iter_next(value, member)) {
            pack_string(packer, json_object_iter_key(member));
            pack_json(packer, json_object_iter_value(member), decode_placeholder);
        }
    } else {
        msgpack_pack_nil(packer);
    }
}

void pack_json_text(msgpack_packer *packer, struct slice text)
{
    json_t *value = text.bytes ? json_loadb(text.bytes, text.size, 0, nullptr) : nullptr;

    pack_json(packer, value, nullptr);
    json_decref(value);
}
