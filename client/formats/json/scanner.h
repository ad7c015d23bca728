/* scanner.h: reads JSON without building a tree, and keeps the text of each number.
 *
 * Jansson, which reads manifests, would hold a whole list in memory and rejects NaN and 64-bit
 * unsigned ids. A scanner may be copied to read the same text again. Error messages do not include
 * the position, which is `pointer`. */
#ifndef CLIENT_FORMATS_JSON_SCANNER_H
#define CLIENT_FORMATS_JSON_SCANNER_H

#include "schema/error.h"
#include "schema/wire.h"

struct json_scanner {
    const char *pointer, *end;
};

/* Skips whitespace, and returns the next character or EOF. */
int json_scanner_peek(struct json_scanner *scanner);

/* Iterates over the list or object at the scanner, whose closing bracket is `terminator`. Call it
 * with an `index` from 0 before each item, until it sets *has_item to false. */
[[nodiscard]] bool json_scanner_find_item(struct json_scanner *scanner, char terminator,
                                          size_t index, bool *has_item, struct error *error);

/* Reads the contents of a string, or an unquoted word such as 1.5, NaN or null, which it does not
 * validate. *text borrows from the scanned text or from `zone`. If `zone` is nullptr, escapes are
 * not decoded. */
[[nodiscard]] bool json_scanner_read_scalar(struct json_scanner *scanner, msgpack_zone *zone,
                                            struct slice *text, struct error *error);

/* Reads a member's name and its colon. */
[[nodiscard]] bool json_scanner_read_key(struct json_scanner *scanner, msgpack_zone *zone,
                                         struct slice *key, struct error *error);

[[nodiscard]] bool json_scanner_skip_value(struct json_scanner *scanner, struct error *error);

#endif
