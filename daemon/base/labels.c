#include "daemon/base/labels.h"

#include "daemon/base/buffer.h"
#include "schema/json_reader.h"

static int compare_keys(const void *a, const void *b)
{
    return slice_compare(((const struct label *)a)->key, ((const struct label *)b)->key);
}

bool labels_serialize(struct label *labels, size_t count, msgpack_zone *zone, struct slice *stored)
{
    struct buffer json = {};
    struct json_writer writer = buffer_make_json_writer(&json);

    *stored = (struct slice){};
    if (count == 0)
        return true;
    qsort(labels, count, sizeof *labels, compare_keys);
    json_begin_object(&writer);
    for (size_t i = 0; i < count; i++)
        json_write_slice(json_write_slice_key(&writer, labels[i].key), labels[i].value);
    json_end_object(&writer);
    *stored = buffer_move_to_zone(&json, zone);
    return stored->bytes;
}

static json_t *parse_labels(struct slice stored)
{
    return stored.bytes ? json_loadb(stored.bytes, stored.size, 0, nullptr) : json_object();
}

bool labels_merge(struct slice base, struct slice updates, msgpack_zone *zone, struct slice *merged)
{
    json_t *object = parse_labels(base);
    bool succeeded = json_object_update_new(object, parse_labels(updates)) == 0;
    struct label *labels = zone_allocate(zone, json_object_size(object), sizeof *labels);
    size_t count = 0;

    for (void *member = json_object_iter(object); labels && member;
         member = json_object_iter_next(object, member)) {
        const json_t *value = json_object_iter_value(member);
        labels[count++] = (struct label){slice_from_string(json_object_iter_key(member)),
                                         {json_string_value(value), json_string_length(value)}};
    }
    succeeded = succeeded && labels && labels_serialize(labels, count, zone, merged);
    json_decref(object);
    return succeeded;
}

bool labels_take_next(struct slice *stored, struct slice *member)
{
    int quote_count = 0;

    /* *stored starts at the brace or comma before a member, which ends at its fourth quote. */
    for (size_t i = 1; i < stored->size; i++) {
        if (stored->bytes[i] == '\\') {
            i++;
        } else if (stored->bytes[i] == '"' && ++quote_count == 4) {
            *member = (struct slice){stored->bytes + 1, i};
            *stored = (struct slice){stored->bytes + i + 1, stored->size - i - 1};
            return true;
        }
    }
    return false;
}

size_t labels_count(struct slice stored)
{
    size_t count = 0;

    for (struct slice member; labels_take_next(&stored, &member);)
        count++;
    return count;
}

void labels_encode(msgpack_packer *packer, struct slice stored)
{
    if (stored.size > 0 && memchr(stored.bytes, '\\', stored.size)) {
        pack_json_text(packer, stored);
        return;
    }
    /* Without escapes, each key and value is the text between its quotes, so it needs no parser. */
    msgpack_pack_map(packer, labels_count(stored));
    for (struct slice member; labels_take_next(&stored, &member);) {
        const char *end = member.bytes + member.size, *next = member.bytes;
        for (int i = 0; i < 2; i++) {
            const char *start = (const char *)memchr(next, '"', (size_t)(end - next)) + 1;
            const char *closing_quote = memchr(start, '"', (size_t)(end - start));
            pack_slice(packer, (struct slice){start, (size_t)(closing_quote - start)});
            next = closing_quote + 1;
        }
    }
}
