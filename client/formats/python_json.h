/* python_json.h: parses JSON as Python writes it, with the literals NaN, Infinity and -Infinity.
 *
 * Jansson cannot represent those literals, so each becomes a placeholder string. Read numbers with
 * python_json_get_number. */
#ifndef CLIENT_FORMATS_PYTHON_JSON_H
#define CLIENT_FORMATS_PYTHON_JSON_H

#include <jansson.h>

#include "client/formats/file.h"

/* Parses the object or list at *position, and advances past it. The caller owns the result. On
 * failure, returns nullptr and sets position->line to the line of the syntax error. */
[[nodiscard]] json_t *python_json_parse(struct source_position *position, const char *end,
                                        struct error *error);

/* Fails unless `value` is a number, NaN, Infinity or -Infinity. */
[[nodiscard]] bool python_json_get_number(const json_t *value, double *number);

/* Whether `value` is null or NaN, which pandas writes for a missing value. */
bool python_json_is_missing(const json_t *value);

/* Returns the text of a string, number or boolean. The result borrows from `value` or `buffer`. */
struct slice python_json_format_scalar(const json_t *value, struct short_string *buffer);

#endif
