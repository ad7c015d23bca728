/* utf8.h: UTF-8 validation. */
#ifndef DAEMON_BASE_UTF8_H
#define DAEMON_BASE_UTF8_H

#include "schema/slice.h"

/* Returns whether `text` is present, is valid UTF-8 and contains no NUL, as stored and quoted
 * strings require. */
bool slice_is_valid_utf8(struct slice text);

#endif
