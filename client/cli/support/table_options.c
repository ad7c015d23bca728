#include "client/cli/support/table_options.h"

#include <stdlib.h>

#include "client/cli/support/allocation.h"
#include "client/cli/support/output.h"
#include "client/formats/csv/options.h"

/* Parses [FILE=]VALUE. A final '=' belongs to the value, because it may be the delimiter. */
static struct csv_setting parse_setting(const struct parsed_option *option)
{
    const char *text = option->value;
    const char *equals_sign = *text ? memrchr(text, '=', strlen(text) - 1) : nullptr;

    if (strcmp(option->name, "no-header") == 0)
        return (struct csv_setting){.name = "header-row", .value = "none"};
    if (!equals_sign || equals_sign == text)
        return (struct csv_setting){.name = option->name, .value = text};
    return (struct csv_setting){
        {text, (size_t)(equals_sign - text)}, option->name, equals_sign + 1};
}

void configure_table_options(const struct invocation *invocation)
{
    static struct csv_setting *settings; /* Borrowed until the process exits. */
    size_t count = 0;
    struct error error;

    settings = check_allocation(calloc(invocation->option_count + 1, sizeof *settings));
    for (size_t i = 0; i < invocation->option_count; i++)
        if (find_option(table_options, invocation->options[i].name))
            settings[count++] = parse_setting(&invocation->options[i]);
    if (!csv_options_configure(settings, count, invocation->command->tables == TABLES_IN_MANIFEST,
                               &error))
        die(EXIT_USAGE, "%s", error.message);
}

static void print_table_layout(const struct input_file *file)
{
    char *layout;
    size_t size;
    FILE *stream = check_allocation(open_memstream(&layout, &size));

    file->format->write_layout(file, stream);
    fclose(stream);
    print_paragraph(stderr, 0, "pairscore: %s: %s", file_get_display_name(file->file.path), layout);
    free(layout);
}

void print_table_layouts(const struct input *inputs, size_t input_count)
{
    for (const struct input *input = inputs; input < inputs + input_count; input++) {
        const struct input *first = inputs;
        while (first->file != input->file)
            first++;
        if (first == input && input->file && input->file->format->write_layout)
            print_table_layout(input->file);
    }
}
