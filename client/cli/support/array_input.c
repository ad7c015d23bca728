#include "client/cli/support/array_input.h"

#include "client/cli/support/output.h"
#include "client/cli/support/remote.h"
#include "client/lib/client.h"

static constexpr int64_t BATCH_VALUES_MAX = 1 << 20;
/* Three float64 inputs, plus a margin for the other parameters. */
static constexpr uint64_t MESSAGE_BYTES_PER_VALUE = 32;

void read_input_files(struct input *inputs, size_t count, msgpack_zone *zone)
{
    struct error error;

    if (!inputs_read(inputs, count, nullptr, zone, &error))
        die(EXIT_USAGE, "%s", error.message);
}

struct array read_input_array(const char *spec, msgpack_zone *zone)
{
    struct input input = {.spec = spec, .kind = INPUT_VALUES};

    read_input_files(&input, 1, zone);
    return input.array;
}

int64_t get_batch_row_count(struct invocation *invocation, const struct array *array)
{
    uint64_t message_bytes_max = client_get_message_bytes_max(get_client(invocation));
    int64_t value_count = BATCH_VALUES_MAX;

    while (value_count > 1 && (uint64_t)value_count * MESSAGE_BYTES_PER_VALUE > message_bytes_max)
        value_count /= 2;
    int64_t row_count = value_count;
    for (int i = 1; i < array->shape.ndim; i++)
        row_count /= array->shape.axes[i] > 0 ? array->shape.axes[i] : 1;
    return row_count > 0 ? row_count : 1;
}

struct array slice_array_rows(const struct array *array, int64_t first_row, int64_t row_count)
{
    struct array view = *array;

    if (array->dtype == DTYPE_NONE)
        return view;
    size_t row_bytes = array->size / (size_t)array->shape.axes[0];
    int64_t remaining_rows = array->shape.axes[0] - first_row;

    view.shape.axes[0] = row_count < remaining_rows ? row_count : remaining_rows;
    view.data += (size_t)first_row * row_bytes;
    view.size = (size_t)view.shape.axes[0] * row_bytes;
    return view;
}
