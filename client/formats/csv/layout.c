#include "client/formats/csv/layout.h"

#include "client/formats/csv/table.h"

/* Writes nothing for an empty range. */
static void write_skipped_range(FILE *stream, size_t first_line, size_t last_line,
                                bool *is_first_range)
{
    if (first_line > last_line)
        return;
    fprintf(stream, *is_first_range ? "; skipped lines: %zu" : ", %zu", first_line);
    if (last_line > first_line)
        fprintf(stream, "-%zu", last_line);
    *is_first_range = false;
}

void csv_write_layout(const struct input_file *file, FILE *stream)
{
    const struct csv_table *table = file->state;
    const struct csv_skipped_rows *skipped = &table->skipped_rows;
    const char *file_end = file->file.contents.bytes + file->file.contents.size;
    struct source_position position = table->body;
    bool is_first_range = true;

    if (table->header_line) {
        fprintf(stream, "header on line %zu%s", table->header_line,
                table->has_row_names ? ", row names in column #0" : "");
        write_skipped_range(stream, 1, table->header_line - 1, &is_first_range);
    } else {
        fputs("no header", stream);
    }
    write_skipped_range(stream, table->header_end_line, table->body.line - 1, &is_first_range);
    for (size_t i = 0; i < skipped->count && i < COUNT_OF(skipped->starts); i++) {
        position = csv_advance_position(position, skipped->starts[i], SIZE_MAX);
        write_skipped_range(stream, position.line, position.line, &is_first_range);
    }
    if (skipped->count > COUNT_OF(skipped->starts))
        fprintf(stream, ", and %zu more", skipped->count - COUNT_OF(skipped->starts));
    if (table->options.footer_line_count > 0) {
        position = csv_advance_position(position, table->footer, SIZE_MAX);
        write_skipped_range(stream, position.line,
                            csv_advance_position(position, file_end, SIZE_MAX).line - 1,
                            &is_first_range);
    }
}
