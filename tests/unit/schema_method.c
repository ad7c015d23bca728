#include <criterion/criterion.h>
#include <stdio.h>

#include "daemon/base/role.h"

static const unsigned char protocol_document[] = {
#embed "schema/protocol.md"
    , '\0'};

static const char *find_in_protocol(const char *text)
{
    const char *match = strstr((const char *)protocol_document, text);

    cr_assert_not_null(match, "protocol.md does not contain \"%s\"", text);
    return match;
}

Test(method, protocol_table_matches_methods_def)
{
    const char *table = find_in_protocol("| Method | Role");
    const char *table_end = strstr(table, "\n\n");
    size_t row_count = 0;

    for (const struct method *method = methods; method < methods + METHOD_COUNT; method++) {
        char row[128];
        if (method->role == ROLE_NONE)
            snprintf(row, sizeof row, "\n| `%s` | none |", method->name);
        else
            snprintf(row, sizeof row, "\n| `%s` | `%s` |", method->name,
                     role_names.names[method->role]);
        cr_expect_not_null(memmem(table, (size_t)(table_end - table), row, strlen(row)),
                           "the table of methods lacks the row %s", row + 1);
    }
    for (const char *row = table; (row = strstr(row + 1, "\n| `")) && row < table_end;)
        row_count++;
    cr_expect_eq(row_count, METHOD_COUNT, "the table has %zu rows", row_count);
}

Test(method, protocol_specifies_every_method)
{
    const char *specifications = find_in_protocol("### Scoring");

    for (const struct method *method = methods; method < methods + METHOD_COUNT; method++) {
        char paragraph[128], row[128];
        snprintf(paragraph, sizeof paragraph, "**`%s`**", method->name);
        snprintf(row, sizeof row, "\n| `%s` |", method->name);
        cr_expect(strstr(specifications, paragraph) || strstr(specifications, row),
                  "protocol.md does not specify %s", method->name);
    }
}

Test(method, find_matches_only_complete_names)
{
    static const char *const unknown_names[] = {"", "array", "array.", "scores", "Score", nullptr};

    for (const struct method *method = methods; method < methods + METHOD_COUNT; method++)
        cr_expect_eq(method_find(slice_from_string(method->name)), method, "%s", method->name);
    for (size_t i = 0; i < COUNT_OF(unknown_names); i++)
        cr_expect_null(method_find(slice_from_string(unknown_names[i])), "row %zu", i);
}
