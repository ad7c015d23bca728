#include "client/cli/support/json_output.h"

#include "client/cli/support/output.h"
#include "client/lib/value.h"

/* Most tokens are a few bytes long, for which putc is faster than fwrite. */
static int write_to_stream(void *stream, const char *bytes, size_t size)
{
    for (size_t i = 0; i < size; i++)
        putc_unlocked(bytes[i], stream);
    return 0;
}

struct json_writer make_json_writer(FILE *stream)
{
    return (struct json_writer){
        .write = write_to_stream, .sink = stream, .escapes_for_display = true};
}

void copy_json_member(struct json_writer *writer, const struct pairscore_value *map,
                      const char *key)
{
    json_write_value(json_write_key(writer, key), value_get_object(pairscore_get(map, key)));
}

struct json_writer begin_json_line(void)
{
    struct json_writer writer = make_json_writer(stdout);

    progress_clear();
    json_begin_object(&writer);
    return writer;
}

void end_json_line(struct json_writer *writer)
{
    json_end_object(writer);
    putchar('\n');
}

void print_json_line(const struct pairscore_value *value)
{
    struct json_writer writer = make_json_writer(stdout);

    progress_clear();
    json_write_value(&writer, value_get_object(value));
    putchar('\n');
}
