/* For any generated dialect, the selected column is read exactly or the file is rejected.
 * With options that state the dialect, it is always read. */
#include <criterion/criterion.h>

#include "client/formats/csv/options.h"
#include "client/formats/input.h"
#include "tests/unit/formats_temporary_file.h"

constexpr unsigned short SEED_COUNT = 2;
constexpr int TABLE_COUNT = 10'000; /* For each seed. */
constexpr size_t ROWS_MAX = 12;
constexpr size_t COLUMNS_MAX = 4;

enum column_type {
    COLUMN_DECIMALS,
    COLUMN_INTEGERS,
    COLUMN_NAMES,
    COLUMN_DATES,
    COLUMN_TYPE_COUNT
};

struct random_table {
    FILE *stream;
    char separator, decimal_mark;
    bool needs_quotes, has_header, has_index;
    const char *line_end;
    size_t title_line_count, row_count, column_count, selected_column;
    enum column_type column_types[COLUMNS_MAX];
    const char *names[COLUMNS_MAX];
    double expected_values[ROWS_MAX]; /* Of the selected column. */
};

/* Returns a pseudorandom integer in [0, upper_bound). */
static size_t draw_integer(size_t upper_bound)
{
    return (size_t)lrand48() % upper_bound;
}

#define DRAW_ELEMENT(choices) ((choices)[draw_integer(COUNT_OF(choices))])

static void write_cell(const struct random_table *table, const char *cell, size_t column)
{
    const char *quote = table->needs_quotes || strchr(cell, table->separator) ? "\"" : "";

    fprintf(table->stream, "%s%s%s", quote, cell, quote);
    if (column + 1 == table->column_count)
        fputs(table->line_end, table->stream);
    else
        fputc(table->separator, table->stream);
}

static void write_row(struct random_table *table, size_t row)
{
    static const char *const names[] = {"ann", "bob", "New York", "a, b", "x;y"};

    if (table->has_index)
        fprintf(table->stream, "%zu%c", row, table->separator);
    for (size_t i = 0; i < table->column_count; i++) {
        int integer_part = (int)draw_integer(60) - 20, hundredths = (int)draw_integer(100);
        char cell[64];
        if (table->column_types[i] == COLUMN_DECIMALS)
            snprintf(cell, sizeof cell, "%d.%02d", integer_part, hundredths);
        else if (table->column_types[i] == COLUMN_INTEGERS)
            snprintf(cell, sizeof cell, "%d", integer_part);
        else if (table->column_types[i] == COLUMN_NAMES)
            snprintf(cell, sizeof cell, "%s", DRAW_ELEMENT(names));
        else
            snprintf(cell, sizeof cell, "2026-01-%02zu 10:00", row + 1);
        if (i == table->selected_column)
            table->expected_values[row] = strtod(cell, nullptr);
        if (table->column_types[i] == COLUMN_DECIMALS)
            *strchr(cell, '.') = table->decimal_mark;
        write_cell(table, cell, i);
    }
}

static struct random_table draw_table(void)
{
    static const char *const line_ends[] = {"\n", "\r\n", "\r"};
    static const char *const names[] = {"y", "pred value", "id", "Name", "mass, kg", "q"};
    static const char separators[] = {',', ';', '\t', '|', ' '};
    struct random_table table = {};
    size_t first_name = draw_integer(COUNT_OF(names));

    table.separator = DRAW_ELEMENT(separators);
    table.decimal_mark = draw_integer(3) ? '.' : ',';
    table.line_end = DRAW_ELEMENT(line_ends);
    table.needs_quotes = draw_integer(8) == 0;
    table.has_header = draw_integer(3) > 0;
    table.has_index = table.separator != ' ' && draw_integer(4) == 0;
    table.row_count = 1 + draw_integer(ROWS_MAX);
    table.column_count = 1 + draw_integer(COLUMNS_MAX);
    table.selected_column = draw_integer(table.column_count);
    for (size_t i = 0; i < table.column_count; i++) {
        table.column_types[i] = (enum column_type)draw_integer(
            i == table.selected_column ? COLUMN_NAMES : COLUMN_TYPE_COUNT);
        table.names[i] = names[(first_name + i) % COUNT_OF(names)];
    }
    return table;
}

static char *write_table(struct random_table *table)
{
    static const char *const titles[] = {"Results", "Run 3 of 5", "Run 3, final", "# seed 3",
                                         "Exported 2026-01-02, by Ann"};
    char *contents;
    size_t size;

    table->stream = open_memstream(&contents, &size);
    if (draw_integer(2)) {
        fprintf(table->stream, "%s%s", DRAW_ELEMENT(titles), table->line_end);
        table->title_line_count = 1 + draw_integer(2);
        fputs(table->title_line_count > 1 ? table->line_end : "", table->stream);
    }
    if (table->has_header && table->has_index)
        fputc(table->separator, table->stream);
    for (size_t i = 0; table->has_header && i < table->column_count; i++)
        write_cell(table, table->names[i], i);
    for (size_t row = 0; row < table->row_count; row++)
        write_row(table, row);
    fclose(table->stream);
    return contents;
}

/* Returns false if the table is rejected. */
static bool expect_exact_values(const struct random_table *table, const char *contents,
                                const char *column)
{
    msgpack_zone *zone = msgpack_zone_new(MSGPACK_ZONE_CHUNK_SIZE);
    struct input input = {.spec = write_temporary_file(slice_from_string(contents)),
                          .column = column};
    struct error error;
    bool is_read = inputs_read(&input, 1, nullptr, zone, &error);

    if (is_read && (input.array.size != table->row_count * sizeof(double) ||
                    memcmp(input.array.data, table->expected_values, input.array.size) != 0))
        cr_expect_fail("column %s is misread:\n%s", column, contents);
    msgpack_zone_free(zone);
    return is_read;
}

static void expect_read_with_options(const struct random_table *table, const char *contents,
                                     const char *column)
{
    const char header_line[2] = {(char)('1' + table->title_line_count)};
    const struct csv_setting settings[] = {
        {.name = "header-row", .value = table->has_header ? header_line : "none"},
        {.name = "delimiter", .value = (const char[2]){table->separator}},
        {.name = "decimal", .value = (const char[2]){table->decimal_mark}},
        {.name = "skip-footer", .value = "0"},
    };
    struct error error;

    bool ok = csv_options_configure(settings, COUNT_OF(settings), false, &error) &&
              expect_exact_values(table, contents, column);
    if (!csv_options_configure(nullptr, 0, false, &error) || !ok)
        cr_expect_fail("column %s is rejected despite the options:\n%s", column, contents);
}

static int count_rejected_tables(void)
{
    int rejected_count = 0;

    for (int i = 0; i < TABLE_COUNT; i++) {
        struct random_table table = draw_table();
        char *contents = write_table(&table), position[32];

        snprintf(position, sizeof position, "#%zu", table.selected_column + table.has_index);
        const char *column =
            table.has_header && draw_integer(2) ? table.names[table.selected_column] : position;
        rejected_count += !expect_exact_values(&table, contents, column);
        if (table.has_header || table.title_line_count == 0)
            expect_read_with_options(&table, contents, column);
        free(contents);
    }
    return rejected_count;
}

Test(formats_random_tables, reads_the_exact_values_or_rejects_the_file)
{
    for (unsigned short seed = 0; seed < SEED_COUNT; seed++) {
        srand48(seed);
        int rejected_count = count_rejected_tables();
        cr_expect_lt(rejected_count, TABLE_COUNT / 25, "seed %d: %d tables are rejected", seed,
                     rejected_count);
    }
}
