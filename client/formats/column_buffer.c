#include "client/formats/column_buffer.h"

static void discard_buffers(void *context)
{
    struct column_buffers *columns = context;

    for (size_t i = 0; i < columns->count; i++)
        spool_discard(&columns->buffers[i].items);
}

struct column_buffers *column_buffers_create(struct input *const *inputs, size_t input_count,
                                             msgpack_zone *zone, struct error *error)
{
    size_t capacity = 0;

    for (size_t i = 0; i < input_count; i++)
        capacity += inputs[i]->column_count;
    struct column_buffers *columns = zone_allocate(zone, 1, sizeof *columns);
    struct column_buffer *buffers = zone_allocate(zone, capacity, sizeof *buffers);
    if (!columns || !buffers || !msgpack_zone_push_finalizer(zone, discard_buffers, columns)) {
        (void)fail_out_of_memory(error);
        return nullptr;
    }
    *columns = (struct column_buffers){.buffers = buffers};
    for (size_t i = 0; i < input_count; i++) {
        struct input *input = inputs[i];
        for (size_t j = 0; j < input->column_count; j++)
            buffers[columns->count++] = (struct column_buffer){
                .input = input,
                .column = input->columns[j],
                .fingerprint =
                    input->kind == INPUT_FINGERPRINTS ? &input->fingerprints[j] : nullptr,
                .shape.ndim = 1,
            };
    }
    return columns;
}

bool fail_in_column(const struct column_buffer *buffer, struct error *error)
{
    struct slice name = buffer->input->file->columns.names[buffer->column];

    if (name.size > 0)
        error_prefix(error, "column \"%.*s\"", SLICE_ARGS(name));
    return false;
}

static bool check_stackable(const struct column_buffer *buffer, const struct column_buffer *first,
                            struct error *error)
{
    if (buffer->shape.ndim != 1 || buffer->shape.axes[0] != first->shape.axes[0])
        return fail(error, ERROR_BAD_REQUEST,
                    "the shape is %s, but each of several selected columns must have shape (%jd,)",
                    format_shape(&buffer->shape).text, (intmax_t)first->shape.axes[0]);
    return buffer->dtype == first->dtype ||
           fail(error, ERROR_BAD_REQUEST,
                "the dtype is %s, but that of the first selected column is %s; save the columns "
                "with one dtype",
                dtype_get_name(buffer->dtype), dtype_get_name(first->dtype));
}

/* Interleaves `count` columns into rows. */
static bool stack_columns(struct column_buffer *buffers, size_t count, msgpack_zone *zone,
                          struct slice *rows, struct error *error)
{
    struct slice *columns = zone_allocate(zone, count, sizeof *columns);
    size_t item_size = dtype_get_item_size(buffers->dtype);
    struct spool spool = {};

    if (!columns)
        return fail_out_of_memory(error);
    for (size_t i = 0; i < count; i++)
        if (!check_stackable(&buffers[i], buffers, error) ||
            !spool_finish(&buffers[i].items, zone, &columns[i], error))
            return fail_in_column(&buffers[i], error);
    for (size_t offset = 0; offset < columns->size; offset += item_size)
        for (size_t i = 0; i < count; i++)
            spool_write(&spool, columns[i].bytes + offset, item_size);
    return spool_finish(&spool, zone, rows, error);
}

/* `buffers` starts with those of one input. */
static bool finish_input(struct column_buffer *buffers, msgpack_zone *zone, struct error *error)
{
    struct input *input = buffers->input;
    struct shape shape = buffers->shape;
    struct slice items;

    if (input->column_count > 1 ? !stack_columns(buffers, input->column_count, zone, &items, error)
                                : !spool_finish(&buffers->items, zone, &items, error))
        return false;
    if (shape.ndim == 1 && (input->column_count > 1 || input->kind == INPUT_MATRIX))
        shape.axes[shape.ndim++] = (int64_t)input->column_count;
    if (buffers->dtype == DTYPE_STR)
        input->ids = (struct ids){.count = (size_t)shape.axes[0],
                                  .strings = (const struct slice *)items.bytes};
    else
        input->array = (struct array){buffers->dtype, shape, items.bytes, items.size};
    return true;
}

bool column_buffers_finish(struct column_buffers *columns, msgpack_zone *zone, struct error *error)
{
    for (size_t i = 0; i < columns->count; i += columns->buffers[i].input->column_count)
        if (!columns->buffers[i].fingerprint && !finish_input(&columns->buffers[i], zone, error))
            return false;
    return true;
}
