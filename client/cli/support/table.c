#include "client/cli/support/table.h"

#include <stdlib.h>

#include "client/cli/support/allocation.h"
#include "client/cli/support/artifact_status.h"
#include "client/cli/support/escape.h"

static constexpr int COLUMN_SPACING = 2;
/* A wider cell misaligns only its own row, instead of widening the column. */
static constexpr int COLUMN_WIDTH_MAX = 72;

struct table_cell {
    char *text;
    enum style style;
};

void table_add_formatted(struct table *table, enum style style, const char *format, ...)
{
    va_list arguments;

    if (table->cell_count == table->cell_capacity) {
        table->cell_capacity = 2 * table->cell_capacity + 64;
        table->cells = check_allocation(
            reallocarray(table->cells, table->cell_capacity, sizeof *table->cells));
    }
    va_start(arguments, format);
    table->cells[table->cell_count++] =
        (struct table_cell){escape_formatted(format, arguments), style};
    va_end(arguments);
}

void table_add_text(struct table *table, const char *text)
{
    table_add_formatted(table, STYLE_PLAIN, "%s", text);
}

void table_add_row_header(struct table *table, const char *text)
{
    table_add_formatted(table, STYLE_DIM, "%s", text);
}

void table_add_status(struct table *table, const char *status)
{
    table_add_formatted(table, get_status_style(status), "%s", status);
}

void table_add_property(struct table *table, const char *name, const char *value)
{
    if (!*value)
        return;
    table_add_row_header(table, name);
    table_add_text(table, value);
}

static void widen_column(int *column_width, const char *text)
{
    int text_width = get_display_width(text);

    if (text_width > *column_width)
        *column_width = text_width < COLUMN_WIDTH_MAX ? text_width : COLUMN_WIDTH_MAX;
}

/* Padding accumulates in `*pending_spaces` until text follows, so no line has trailing spaces. */
static void print_cell(const struct table *table, const int *widths, size_t column,
                       const char *text, enum style style, int *pending_spaces)
{
    int text_width = get_display_width(text);
    int padding = widths[column] > text_width ? widths[column] - text_width : 0;
    bool is_right_aligned = table->right_aligned_mask >> column & 1;

    if (column == 0)
        *pending_spaces = table->indent;
    if (widths[column] > 0 && *text) {
        printf("%*s", *pending_spaces + (is_right_aligned ? padding : 0), "");
        print_styled(style, "%s", text);
        *pending_spaces = COLUMN_SPACING + (is_right_aligned ? 0 : padding);
    } else if (widths[column] > 0) {
        *pending_spaces += COLUMN_SPACING + padding;
    }
    if (column + 1 == table->column_count)
        putchar('\n');
}

void table_flush(struct table *table)
{
    int pending_spaces = 0;

    if (table->cell_count == 0)
        return;
    progress_clear();
    while (table->titles && table->titles[table->column_count])
        table->column_count++;
    int *widths = check_allocation(calloc(table->column_count, sizeof *widths));
    for (size_t i = 0; i < table->cell_count; i++)
        widen_column(&widths[i % table->column_count], table->cells[i].text);
    for (size_t i = 0; table->titles && i < table->column_count; i++) {
        if (widths[i] > 0)
            widen_column(&widths[i], table->titles[i]);
        print_cell(table, widths, i, table->titles[i], STYLE_DIM, &pending_spaces);
    }
    for (size_t i = 0; i < table->cell_count; i++) {
        const struct table_cell *cell = &table->cells[i];
        print_cell(table, widths, i % table->column_count, cell->text, cell->style,
                   &pending_spaces);
        free(cell->text);
    }
    free(widths);
    free(table->cells);
    table->cells = nullptr;
    table->cell_count = table->cell_capacity = 0;
}
