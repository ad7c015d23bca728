#include "client/cli/support/output.h"

#include <stdlib.h>
#include <sys/ioctl.h>

#include "client/cli/support/escape.h"
#include "schema/timestamp.h"

static constexpr int TERMINAL_COLUMNS_DEFAULT = 80;
static constexpr int PARAGRAPH_COLUMNS_MAX = 100;
static constexpr int PROGRESS_BAR_COLUMNS = 24;
static constexpr int64_t PROGRESS_INTERVAL_MICROSECONDS = 100'000;

/* Returns the width of stdout or stderr, or 0 if the stream is not a terminal. */
static int get_terminal_columns(FILE *stream)
{
    static int cached_columns[2] = {-1, -1};
    int *columns = &cached_columns[stream == stderr];
    struct winsize size;

    if (*columns < 0 && ioctl(fileno(stream), TIOCGWINSZ, &size) == 0)
        *columns = size.ws_col ? size.ws_col : TERMINAL_COLUMNS_DEFAULT;
    else if (*columns < 0)
        *columns = 0;
    return *columns;
}

static bool is_color_enabled(void)
{
    if (get_terminal_columns(stdout) == 0)
        return false;
    const char *no_color = getenv("NO_COLOR");

    return !(no_color && *no_color) &&
           !slice_equals_string(slice_from_string(getenv("TERM")), "dumb");
}

void print_styled(enum style style, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    char *text = escape_formatted(format, arguments);
    va_end(arguments);
    progress_clear();
    if (style != STYLE_PLAIN && is_color_enabled())
        printf("\033[%dm%s\033[0m", (int)style, text);
    else
        fputs(text, stdout);
    free(text);
}

/* Breaks `text` at spaces to fit in `columns`. A `columns` of 0 disables wrapping. */
static void write_wrapped_text(FILE *stream, int indent, int columns, const char *text)
{
    progress_clear();
    if (stream == stderr)
        fflush(stdout);
    while (columns > indent && strlen(text) > (size_t)(columns - indent)) {
        const char *space = memrchr(text, ' ', (size_t)(columns - indent));
        if (!space)
            space = strchr(text, ' ');
        if (!space)
            break;
        fprintf(stream, "%*s%.*s\n", indent, "", (int)(space - text), text);
        text = space + 1;
    }
    fprintf(stream, "%*s%s\n", indent, "", text);
}

void print_line(const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    char *text = escape_formatted(format, arguments);
    va_end(arguments);
    write_wrapped_text(stdout, 0, 0, text);
    free(text);
}

void print_paragraph(FILE *stream, int indent, const char *format, ...)
{
    int columns = get_terminal_columns(stream);
    va_list arguments;

    va_start(arguments, format);
    char *text = escape_formatted(format, arguments);
    va_end(arguments);
    write_wrapped_text(stream, indent,
                       columns < PARAGRAPH_COLUMNS_MAX ? columns : PARAGRAPH_COLUMNS_MAX, text);
    free(text);
}

void print_heading(const char *title)
{
    putchar('\n');
    print_styled(STYLE_BOLD, "%s", title);
    putchar('\n');
}

void die(enum exit_status status, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    char *message = escape_formatted(format, arguments);
    va_end(arguments);
    print_paragraph(stderr, 0, "pairscore: %s", message);
    free(message);
    exit((int)status);
}

static int64_t progress_draw_time; /* 0 while no bar is displayed. */

void progress_show(const char *label, double fraction, size_t count, const char *unit)
{
    char bar[PROGRESS_BAR_COLUMNS + 1] = "";
    int64_t now = timestamp_get_current();

    if (get_terminal_columns(stderr) == 0 ||
        now - progress_draw_time < PROGRESS_INTERVAL_MICROSECONDS)
        return;
    progress_draw_time = now;
    fraction = fraction < 1 ? fraction : 1;
    memset(bar, '=', (size_t)(fraction * PROGRESS_BAR_COLUMNS));
    fflush(stdout);
    fprintf(stderr, "\r%s [%-*s] %3d%%  %s %s\033[K", label, PROGRESS_BAR_COLUMNS, bar,
            (int)(fraction * 100), format_count(count).text, unit);
}

void progress_clear(void)
{
    if (progress_draw_time)
        fputs("\r\033[K", stderr);
    progress_draw_time = 0;
}
