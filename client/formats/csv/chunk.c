/* Most chunks contain only plain rows and take the fast path. If it fails, the chunk is read again
 * with csv_table_read_row, which alone decides what is skipped and what is an error. Both paths
 * pass the cells to convert_cell. */
#include "client/formats/csv/chunk.h"

struct column_state {
    double value; /* In the current row, like `hash`. */
    struct value_hash hash;
    bool is_numeric, is_hashed;
    uint32_t id_output_mask; /* Bit i is set if input i reads the column as ids. */
};

static_assert(INPUTS_MAX <= 32, "id_output_mask needs one bit for each input");

struct converter {
    struct csv_chunk *chunk;
    struct column_state *columns; /* One for each column of the table. */
    struct error *error;
};

static struct column_state *create_column_states(const struct csv_query *query)
{
    struct column_state *columns = calloc(query->table->columns.count, sizeof *columns);

    for (size_t i = 0; columns && i < query->input_count; i++) {
        const struct input *input = query->inputs[i];
        for (size_t j = 0; j < input->column_count; j++) {
            struct column_state *state = &columns[input->columns[j]];
            state->is_numeric |= input_has_values(input);
            state->is_hashed |= input->kind == INPUT_FINGERPRINTS;
            state->id_output_mask |= (uint32_t)(input->kind == INPUT_IDS) << i;
        }
    }
    return columns;
}

static bool write_id(msgpack_sbuffer *output, struct slice id, struct error *error)
{
    uint32_t size = (uint32_t)id.size;

    if (size == 0)
        return fail(error, ERROR_BAD_REQUEST, "the id is empty; every row needs an id");
    return (msgpack_sbuffer_write(output, (const char *)&size, sizeof size) == 0 &&
            msgpack_sbuffer_write(output, id.bytes, size) == 0) ||
           fail_out_of_memory(error);
}

/* Values are written at the end of their row, because an input lists columns in any order. */
static bool write_row_values(struct converter *converter)
{
    struct csv_chunk *chunk = converter->chunk;
    const struct csv_query *query = chunk->query;

    for (size_t i = 0; i < query->input_count; i++) {
        const struct input *input = query->inputs[i];
        msgpack_sbuffer *output = &chunk->outputs[i];
        for (size_t j = 0; input->kind != INPUT_IDS && j < input->column_count; j++) {
            const struct column_state *state = &converter->columns[input->columns[j]];
            if (input->kind == INPUT_FINGERPRINTS
                    ? msgpack_sbuffer_write(output, (const char *)&state->hash, sizeof state->hash)
                    : msgpack_sbuffer_write(output, (const char *)&state->value,
                                            sizeof state->value))
                return fail_out_of_memory(converter->error);
        }
    }
    chunk->row_count++;
    return true;
}

/* Under an explicit decimal mark, the other mark is a thousands separator. */
static bool parse_number(const struct csv_query *query, struct slice cell, double *value,
                         struct error *error)
{
    return csv_cell_parse_number(cell, query->decimal_mark, value, error) ||
           (query->table->options.decimal_mark &&
            csv_cell_parse_formatted_number(cell, query->decimal_mark, value));
}

static bool convert_cell(void *context, size_t column, struct slice cell)
{
    struct converter *converter = context;
    const struct csv_query *query = converter->chunk->query;
    struct column_state *state = &converter->columns[column];

    if (state->is_numeric && !parse_number(query, cell, &state->value, converter->error))
        return false;
    if (state->is_hashed)
        state->hash = hash_text_value(cell);
    for (unsigned mask = state->id_output_mask; mask; mask &= mask - 1)
        if (!write_id(&converter->chunk->outputs[__builtin_ctz(mask)], cell, converter->error))
            return false;
    return column + 1 < query->table->columns.count || write_row_values(converter);
}

static bool convert_row(struct converter *converter, const struct csv_row *row)
{
    const struct csv_table *table = converter->chunk->query->table;
    const struct name_list *columns = &table->columns;

    for (size_t i = 0; i < columns->count; i++) {
        if (convert_cell(converter, i, row->cells[i]))
            continue;
        if (columns->names[i].size)
            error_prefix(converter->error, "line %zu, column \"%.*s\"", row->start.line,
                         SLICE_ARGS(columns->names[i]));
        else
            error_prefix(converter->error, "line %zu, column #%zu", row->start.line, i);
        if (row->start.pointer == table->body.pointer)
            error_append(converter->error,
                         "; if the line belongs to the header, specify --header-row %zu-%zu",
                         table->header_line ? table->header_line : row->start.line,
                         row->start.line);
        return false;
    }
    return true;
}

static void clear_chunk(struct csv_chunk *chunk)
{
    chunk->row_count = chunk->skipped_rows.count = 0;
    for (size_t i = 0; i < INPUTS_MAX; i++)
        msgpack_sbuffer_clear(&chunk->outputs[i]);
}

static bool read_plain_rows(struct converter *converter, const char *start, const char *limit)
{
    const struct csv_table *table = converter->chunk->query->table;

    if (start >= limit)
        return false;
    clear_chunk(converter->chunk);
    converter->chunk->end = limit;
    return csv_parse_plain_rows((struct slice){start, (size_t)(limit - start)}, table->separator,
                                table->columns.count, table->distinct_header, convert_cell,
                                converter);
}

static bool read_checked_rows(struct converter *converter, struct source_position start,
                              const char *limit)
{
    const struct csv_table *table = converter->chunk->query->table;
    const struct csv_row *row;
    struct csv_reader reader;
    bool ok = true;

    clear_chunk(converter->chunk);
    csv_reader_init(&reader, start, table->end, table->separator);
    while (ok && reader.position.pointer < limit) {
        ok = csv_table_read_row(table, &reader, &row, converter->error) &&
             (!row || convert_row(converter, row));
        if (!row)
            csv_add_skipped_row(&converter->chunk->skipped_rows, reader.row.start.pointer);
    }
    converter->chunk->end = reader.position.pointer;
    csv_reader_close(&reader);
    return ok;
}

bool csv_chunk_read(struct csv_chunk *chunk, struct source_position start, const char *limit,
                    struct error *error)
{
    struct converter converter = {chunk, create_column_states(chunk->query), error};

    if (!converter.columns)
        return fail_out_of_memory(error);
    bool ok = read_plain_rows(&converter, start.pointer, limit) ||
              read_checked_rows(&converter, start, limit);
    free(converter.columns);
    return ok;
}

void csv_chunk_close(struct csv_chunk *chunk)
{
    for (size_t i = 0; i < INPUTS_MAX; i++)
        msgpack_sbuffer_destroy(&chunk->outputs[i]);
}
