/* Any file yields an error, or arrays whose size matches their shape, with one id for each row. */
#include "client/formats/input.h"
#include "tests/unit/formats_temporary_file.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* Lets AddressSanitizer detect a slice that extends beyond its buffer. */
static void read_every_byte(struct slice bytes)
{
    for (size_t i = 0; i < bytes.size; i++)
        (void)((const volatile char *)bytes.bytes)[i];
}

static void check_input(const struct input *input)
{
    size_t item_size = dtype_get_item_size(input->array.dtype);
    uint64_t element_count;
    bool is_valid_shape = shape_count_elements(&input->array.shape, &element_count);

    assert(is_valid_shape && (!item_size || element_count * item_size == input->array.size));
    read_every_byte((struct slice){input->array.data, input->array.size});
    for (size_t i = 0; input->ids.strings && i < input->ids.count; i++)
        read_every_byte(input->ids.strings[i]);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const char *path = write_temporary_file((struct slice){(const char *)data, size});
    struct input requests[][2] = {
        {{.spec = path, .kind = INPUT_MATRIX}},
        {{.spec = path, .kind = INPUT_IDS}},
        {{.spec = path, .column = "y,#0"}},
        {{.spec = path}, {.spec = path, .column = "id", .kind = INPUT_IDS}},
    };
    msgpack_zone *zone = msgpack_zone_new(MSGPACK_ZONE_CHUNK_SIZE);
    struct error error;

    for (size_t i = 0; i < COUNT_OF(requests); i++) {
        struct input *inputs = requests[i];
        if (!inputs_read(inputs, 2, nullptr, zone, &error))
            continue;
        check_input(&inputs[0]);
        check_input(&inputs[1]);
        assert(!inputs[1].from_text ||
               (int64_t)inputs[1].ids.count == inputs[0].array.shape.axes[0]);
    }
    msgpack_zone_free(zone);
    return 0;
}
