/* template.h: FIELD=TEMPLATE arguments, which compute a manifest key from a record's members.
 *
 * In a template, {COLUMN} is the member of that name, and {{ and }} are literal braces. */
#ifndef CLIENT_FORMATS_MANIFEST_TEMPLATE_H
#define CLIENT_FORMATS_MANIFEST_TEMPLATE_H

#include "client/formats/manifest/key.h"
#include "client/formats/record.h"
#include "schema/wire.h"

struct template_token {
    struct slice text; /* A literal, or a column name. */
    bool is_column;
    bool was_found; /* Some record has had the column. */
};

struct key_template {
    struct slice name; /* FIELD, as written. */
    struct manifest_key key;
    struct template_token *tokens;
    size_t token_count;
};

/* The result borrows from `argument` and `zone`. */
[[nodiscard]] bool template_parse(const char *argument, msgpack_zone *zone,
                                  struct key_template *result, struct error *error);

/* Returns the name of the template's first column, or an absent slice. */
struct slice template_find_first_column(const struct key_template *key_template);

/* Whether the template has the token {`column`}. */
bool template_uses_column(const struct key_template *key_template, struct slice column);

/* Sets *result to the template's value for `record`, which is empty if any of its columns is. A
 * template of one column keeps that member's type. The result borrows from `record` and `zone`. */
[[nodiscard]] bool template_expand(const struct key_template *key_template,
                                   const struct record *record, msgpack_zone *zone,
                                   struct record_member *result, struct error *error);

/* Marks the columns that `record` has as found. */
void template_note_columns(struct key_template *key_template, const struct record *record);

/* Returns the name of a column that has not been found, or an absent slice. */
struct slice template_find_unknown_column(const struct key_template *key_template);

#endif
