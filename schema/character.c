#include "schema/character.h"

#include <wctype.h>

size_t character_decode(struct slice text, wint_t *character)
{
    wchar_t code_point = (unsigned char)*text.bytes;
    size_t size =
        code_point < 0x80 ? 1 : mbrtowc(&code_point, text.bytes, text.size, &(mbstate_t){});
    /* glibc also decodes sequences above U+10FFFF, which are not valid UTF-8. */
    bool is_valid = size <= text.size && code_point <= 0x10ffff;

    *character = is_valid ? (wint_t)code_point : WEOF;
    return is_valid ? size : 1;
}

bool character_is_safe(wint_t character)
{
    if (character >= ' ' && character <= '~')
        return true;
    bool is_bidirectional_control = (character >= 0x202a && character <= 0x202e) ||
                                    (character >= 0x2066 && character <= 0x2069);
    return character != WEOF && !iswcntrl(character) && !is_bidirectional_control;
}
