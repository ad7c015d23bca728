#include "client/formats/manifest/template.h"

#include "client/formats/python_json.h"

/* Consumes one token from *text, which is not empty. */
static bool parse_token(const char **text, struct template_token *token, struct error *error)
{
    const char *start = *text;
    size_t size = strcspn(start, "{}");

    if (size > 0) {
        *token = (struct template_token){.text = {start, size}};
        *text += size;
    } else if (start[0] == start[1]) {
        *token = (struct template_token){.text = {start, 1}};
        *text += 2;
    } else {
        size = strcspn(start + 1, "{}");
        if (start[0] != '{' || size == 0 || start[size + 1] != '}')
            return fail(error, ERROR_BAD_REQUEST,
                        "unmatched brace; write {COLUMN}, or {{ and }} for literal braces");
        *token = (struct template_token){.text = {start + 1, size}, .is_column = true};
        *text += size + 2;
    }
    return true;
}

bool template_parse(const char *argument, msgpack_zone *zone, struct key_template *result,
                    struct error *error)
{
    const char *equals_sign = strchr(argument, '=');

    if (!equals_sign)
        return fail(error, ERROR_BAD_REQUEST, "expected FIELD=TEMPLATE, such as 'score={val_mse}'");
    *result = (struct key_template){
        .name = {argument, (size_t)(equals_sign - argument)},
        .tokens = zone_allocate(zone, strlen(equals_sign), sizeof *result->tokens),
    };
    if (!result->tokens)
        return fail_out_of_memory(error);
    for (const char *text = equals_sign + 1; *text;)
        if (!parse_token(&text, &result->tokens[result->token_count++], error))
            return false;
    return manifest_key_parse(result->name, false, &result->key, error);
}

struct slice template_find_first_column(const struct key_template *key_template)
{
    for (size_t i = 0; i < key_template->token_count; i++)
        if (key_template->tokens[i].is_column)
            return key_template->tokens[i].text;
    return (struct slice){};
}

bool template_uses_column(const struct key_template *key_template, struct slice column)
{
    for (size_t i = 0; i < key_template->token_count; i++)
        if (key_template->tokens[i].is_column && slice_equals(key_template->tokens[i].text, column))
            return true;
    return false;
}

/* Sets *member to the token's value, which is empty if the record lacks the column. */
static bool resolve_token(const struct template_token *token, const struct record *record,
                          struct record_member *member, struct error *error)
{
    size_t match_count = 0;

    *member =
        (struct record_member){.text = token->is_column ? slice_from_string("") : token->text};
    for (size_t i = 0; token->is_column && i < record->member_count; i++) {
        if (slice_equals(record->members[i].name, token->text)) {
            *member = record->members[i];
            match_count++;
        }
    }

    return match_count <= 1 ||
           fail(error, ERROR_BAD_REQUEST, "%zu columns are named \"%.*s\"; rename all but one",
                match_count, SLICE_ARGS(token->text));
}

static bool concatenate(struct slice *text, struct slice suffix, msgpack_zone *zone)
{
    char *joined = zone_allocate(zone, text->size + suffix.size, 1);

    if (!joined)
        return false;
    memcpy(mempcpy(joined, text->bytes, text->size), suffix.bytes, suffix.size);
    *text = (struct slice){joined, text->size + suffix.size};
    return true;
}

bool template_expand(const struct key_template *key_template, const struct record *record,
                     msgpack_zone *zone, struct record_member *result, struct error *error)
{
    struct slice text = slice_from_string("");
    bool has_empty_column = false;

    for (size_t i = 0; i < key_template->token_count; i++) {
        const struct template_token *token = &key_template->tokens[i];
        struct short_string buffer;

        if (!resolve_token(token, record, result, error))
            return false;
        result->name = key_template->name;
        if (key_template->token_count == 1)
            return true;
        struct slice value = !result->value ? result->text
                             : python_json_is_missing(result->value)
                                 ? (struct slice){}
                                 : python_json_format_scalar(result->value, &buffer);
        if (token->is_column)
            value = slice_trim(value);
        has_empty_column |= value.size == 0;
        if (!has_empty_column && !concatenate(&text, value, zone))
            return fail_out_of_memory(error);
    }
    *result = (struct record_member){.name = key_template->name,
                                     .text = has_empty_column ? slice_from_string("") : text};
    return true;
}

void template_note_columns(struct key_template *key_template, const struct record *record)
{
    for (size_t i = 0; i < key_template->token_count; i++) {
        struct template_token *token = &key_template->tokens[i];

        for (size_t j = 0; !token->was_found && j < record->member_count; j++)
            token->was_found = slice_equals(record->members[j].name, token->text);
    }
}

struct slice template_find_unknown_column(const struct key_template *key_template)
{
    for (size_t i = 0; i < key_template->token_count; i++)
        if (key_template->tokens[i].is_column && !key_template->tokens[i].was_found)
            return key_template->tokens[i].text;
    return (struct slice){};
}
