/* json_output.h: connects schema/json_writer.h to stdio streams. The output is safe on a terminal
 * and inside an HTML script element. Write errors are left in the stream's error indicator. */
#ifndef CLIENT_CLI_SUPPORT_JSON_OUTPUT_H
#define CLIENT_CLI_SUPPORT_JSON_OUTPUT_H

#include <stdio.h>

#include "client/lib/pairscore.h"
#include "schema/json_writer.h"

struct json_writer make_json_writer(FILE *stream);

/* Writes `key` with the value that `map` has for it, or with null. */
void copy_json_member(struct json_writer *writer, const struct pairscore_value *map,
                      const char *key);

/* These start and end an object on one line of standard output. */
struct json_writer begin_json_line(void);
void end_json_line(struct json_writer *writer);

/* Prints `value` on one line of standard output. */
void print_json_line(const struct pairscore_value *value);

#endif
