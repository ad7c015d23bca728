/* escape.h: escapes text for display on a terminal. Text is UTF-8, and LC_CTYPE must be a UTF-8
 * locale. */
#ifndef CLIENT_CLI_SUPPORT_ESCAPE_H
#define CLIENT_CLI_SUPPORT_ESCAPE_H

#include <stdarg.h>

/* Returns a copy in which each character that character_is_safe rejects is a C escape sequence.
 * The caller frees it. */
[[nodiscard]] char *escape_text(const char *text);
[[nodiscard, gnu::format(printf, 1, 0)]] char *escape_formatted(const char *format,
                                                                va_list arguments);

/* Returns the width of escaped text in terminal columns. */
int get_display_width(const char *text);

#endif
