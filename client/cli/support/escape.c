#include "client/cli/support/escape.h"

#include <stdio.h>
#include <stdlib.h>

#include "client/cli/support/allocation.h"
#include "schema/character.h"

static constexpr size_t UTF8_BYTES_MAX = 4;
static constexpr size_t HEX_ESCAPE_BYTES = 4; /* As in \x1b. */

static size_t decode_first_character(const char *text, wint_t *character)
{
    return character_decode((struct slice){text, strnlen(text, UTF8_BYTES_MAX)}, character);
}

char *escape_text(const char *text)
{
    char *escaped = check_allocation(malloc(HEX_ESCAPE_BYTES * strlen(text) + 1)), *end = escaped;
    wint_t character;

    for (size_t size; *text; text += size) {
        size = decode_first_character(text, &character);
        if (character_is_safe(character))
            end = mempcpy(end, text, size);
        else if (character == '\n' || character == '\t')
            end = stpcpy(end, character == '\n' ? "\\n" : "\\t");
        else
            for (size_t i = 0; i < size; i++)
                end += sprintf(end, "\\x%02x", (unsigned char)text[i]);
    }
    *end = '\0';
    return escaped;
}

char *escape_formatted(const char *format, va_list arguments)
{
    char *formatted;

    if (vasprintf(&formatted, format, arguments) < 0)
        formatted = nullptr;
    char *escaped = escape_text(check_allocation(formatted));
    free(formatted);
    return escaped;
}

static bool is_printable_ascii(wint_t character)
{
    return character >= ' ' && character <= '~';
}

int get_display_width(const char *text)
{
    wint_t character;
    int width = 0;

    while (*text) {
        text += decode_first_character(text, &character);
        width += is_printable_ascii(character) ? 1 : abs(wcwidth((wchar_t)character));
    }
    return width;
}
