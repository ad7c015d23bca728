#include "client/cli/support/member.h"

#include <stdio.h>
#include <stdlib.h>

#include "client/cli/support/allocation.h"
#include "client/lib/value.h"
#include "schema/adapter.h"

const char *member_get_string(const struct pairscore_value *map, const char *key)
{
    const char *text = pairscore_text(pairscore_get(map, key));

    return text ? text : "";
}

int64_t member_get_integer(const struct pairscore_value *map, const char *key)
{
    return pairscore_integer(pairscore_get(map, key));
}

bool member_is_true(const struct pairscore_value *map, const char *key)
{
    return pairscore_bool(pairscore_get(map, key));
}

bool member_equals(const struct pairscore_value *map, const char *key, const char *expected)
{
    return strcmp(member_get_string(map, key), expected) == 0;
}

const struct pairscore_value *member_get_item(const struct pairscore_value *map, const char *key,
                                              size_t index)
{
    return pairscore_at(pairscore_get(map, key), index);
}

unsigned member_get_adapters(const struct pairscore_value *map, const char *key)
{
    char *names = member_join_items(map, key, ",");
    unsigned adapters;

    /* Fails only on an adapter of a newer daemon, which --adapt could not name either. */
    (void)adapters_parse(slice_from_string(names), &adapters);
    free(names);
    return adapters;
}

const char *member_get_score_time(const struct pairscore_value *artifact)
{
    return member_get_string(artifact,
                             pairscore_get(artifact, "recorded_at") ? "recorded_at" : "created_at");
}

struct short_string member_format_double(const struct pairscore_value *map, const char *key)
{
    const struct pairscore_value *value = pairscore_get(map, key);

    return value ? format_double(pairscore_real(value)) : (struct short_string){};
}

struct short_string member_format_count(const struct pairscore_value *map, const char *key)
{
    const struct pairscore_value *value = pairscore_get(map, key);

    return value ? format_count((uint64_t)pairscore_integer(value)) : (struct short_string){};
}

struct short_string member_format_shape(const struct pairscore_value *map, const char *key)
{
    struct shape shape;

    return wire_get_shape(value_get_object(pairscore_get(map, key)), &shape)
               ? format_shape(&shape)
               : (struct short_string){};
}

struct short_string member_format_time(const struct pairscore_value *map, const char *key)
{
    const char *timestamp = member_get_string(map, key), *separator = strchr(timestamp, 'T');
    struct short_string formatted = {};

    if (separator)
        snprintf(formatted.text, sizeof formatted.text, "%.10s %.8sZ", timestamp, separator + 1);
    return formatted;
}

char *member_join_items(const struct pairscore_value *map, const char *key, const char *separator)
{
    const struct pairscore_value *items = pairscore_get(map, key);
    char *joined = nullptr;
    size_t size;
    FILE *stream = check_allocation(open_memstream(&joined, &size));

    for (size_t i = 0; i < pairscore_count(items); i++) {
        const struct pairscore_value *item = pairscore_at(items, i);
        const char *name = pairscore_key(items, i), *text = pairscore_text(item);
        fprintf(stream, "%s%s%s%s", i ? separator : "", name ? name : "", name ? "=" : "",
                text ? text : format_count((uint64_t)pairscore_integer(item)).text);
    }
    fclose(stream);
    return check_allocation(joined);
}
