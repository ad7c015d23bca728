/* member.h: reads and formats the members of a map in an RPC result. `map` may be nullptr. A
 * missing member yields an empty string, 0 or false. */
#ifndef CLIENT_CLI_SUPPORT_MEMBER_H
#define CLIENT_CLI_SUPPORT_MEMBER_H

#include "client/lib/pairscore.h"
#include "schema/format.h"

const char *member_get_string(const struct pairscore_value *map, const char *key);
int64_t member_get_integer(const struct pairscore_value *map, const char *key);
bool member_is_true(const struct pairscore_value *map, const char *key);
bool member_equals(const struct pairscore_value *map, const char *key, const char *expected);

/* Returns item `index` of a list member, or nullptr if `index` is out of range. */
const struct pairscore_value *member_get_item(const struct pairscore_value *map, const char *key,
                                              size_t index);

/* Returns a list of adapter names as a set. */
unsigned member_get_adapters(const struct pairscore_value *map, const char *key);

/* Returns the time at which an artifact was first scored: `recorded_at`, else `created_at`. */
const char *member_get_score_time(const struct pairscore_value *artifact);

struct short_string member_format_double(const struct pairscore_value *map, const char *key);
struct short_string member_format_count(const struct pairscore_value *map, const char *key);
struct short_string member_format_shape(const struct pairscore_value *map, const char *key);

/* "2026-03-01 09:30:00Z", a format that the time options accept. */
struct short_string member_format_time(const struct pairscore_value *map, const char *key);

/* Joins a list of strings or counts, or a map as KEY=VALUE items. The caller frees the result. */
[[nodiscard]] char *member_join_items(const struct pairscore_value *map, const char *key,
                                      const char *separator);

#endif
