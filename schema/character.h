/* character.h: decodes UTF-8, and classifies characters as safe or unsafe to display. Non-ASCII
 * text requires a UTF-8 LC_CTYPE; in any other locale it is reported as invalid. */
#ifndef SCHEMA_CHARACTER_H
#define SCHEMA_CHARACTER_H

#include <wchar.h>

#include "schema/slice.h"

/* Decodes the first character of `text`, which must not be empty, and returns its size in bytes. An
 * invalid byte decodes as WEOF, with size 1. */
size_t character_decode(struct slice text, wint_t *character);

/* Returns false for WEOF, control characters, and the bidirectional controls that reorder nearby
 * text. */
bool character_is_safe(wint_t character);

#endif
