/* output.h: human-readable output, fatal errors and the progress bar.
 *
 * The print functions and die() escape control characters, including those in `format`, so that
 * stored text cannot control a terminal. They erase the progress bar first. */
#ifndef CLIENT_CLI_SUPPORT_OUTPUT_H
#define CLIENT_CLI_SUPPORT_OUTPUT_H

#include <stdio.h>

#include "client/cli/support/exit_status.h"

/* An array of strings, terminated by nullptr. */
#define STRING_LIST(...) ((const char *const[]){__VA_ARGS__, nullptr})

/* SGR codes. They are emitted only to a terminal, and not if $NO_COLOR is set. */
enum style {
    STYLE_PLAIN = 0,
    STYLE_BOLD = 1,
    STYLE_DIM = 2,
    STYLE_RED = 31,
    STYLE_GREEN = 32,
    STYLE_YELLOW = 33,
    STYLE_CYAN = 36
};

/* Prints to standard output, without a newline. */
[[gnu::format(printf, 2, 3)]] void print_styled(enum style style, const char *format, ...);

/* Prints to standard output, with a newline. */
[[gnu::format(printf, 1, 2)]] void print_line(const char *format, ...);

/* Prints one line, word-wrapped if `stream` is a terminal. */
[[gnu::format(printf, 3, 4)]] void print_paragraph(FILE *stream, int indent, const char *format,
                                                   ...);

/* Prints a blank line and a bold title. */
void print_heading(const char *title);

/* Prints "pairscore: MESSAGE" to standard error, and exits. */
[[noreturn, gnu::format(printf, 2, 3)]] void die(enum exit_status status, const char *format, ...);

/* Draws a progress bar on standard error, if that is a terminal. `fraction` is from 0 to 1. */
void progress_show(const char *label, double fraction, size_t count, const char *unit);
void progress_clear(void);

#endif
