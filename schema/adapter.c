#include "schema/adapter.h"

#include <strings.h>

const struct adapter_description adapter_descriptions[ADAPTER_COUNT] = {
    {"column", "explicit-column-vector-adapter-v1", "reshapes (n, 1) to (n,), and no other shape"},
    {"widen", "explicit-lossless-widening-adapter-v1",
     "converts float16, bfloat16, float32 and integers to float64, if no value changes"},
    {"align", "explicit-id-alignment-adapter-v1",
     "reorders predictions to the target's ids, which must be the same set and unique"},
};

/* Returns the adapter's bit, or 0 for an unknown name. */
static unsigned find_adapter(const char *name)
{
    for (int i = 0; i < ADAPTER_COUNT; i++)
        if (strcasecmp(name, adapter_descriptions[i].name) == 0 ||
            strcmp(name, adapter_descriptions[i].revision) == 0)
            return 1U << i;
    return 0;
}

bool adapters_parse(struct slice names, unsigned *adapters)
{
    static constexpr char separators[] = ",; ";
    struct short_string copy;
    char *tokenizer_state;

    *adapters = 0;
    if (!slice_copy_to_buffer(names, copy.text, sizeof copy.text))
        return false;
    for (char *name = strtok_r(copy.text, separators, &tokenizer_state); name;
         name = strtok_r(nullptr, separators, &tokenizer_state)) {
        unsigned adapter = find_adapter(name);
        if (!adapter)
            return false;
        *adapters |= adapter;
    }
    return true;
}

struct short_string format_adapters(unsigned adapters)
{
    struct short_string names;
    char *end = stpcpy(names.text, "");

    for (int i = 0; i < ADAPTER_COUNT; i++)
        if (adapters & 1U << i)
            end = stpcpy(stpcpy(end, end == names.text ? "" : ","), adapter_descriptions[i].name);
    return names;
}
