#include "client/cli/support/artifact_csv.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "client/cli/support/escape.h"
#include "client/cli/support/member.h"

/* Inserts an apostrophe before a character that could start a formula. In locales whose list
 * separator is a semicolon, a spreadsheet also starts a cell after each semicolon. */
static void print_text_cell(const char *text, char terminator)
{
    char *escaped = escape_text(text);
    bool needs_quotes = strpbrk(escaped, "\",;"), is_cell_start = true;

    if (needs_quotes)
        putchar_unlocked('"');
    for (const char *next = escaped; *next; next++) {
        if (is_cell_start && strchr("=+-@", *next))
            putchar_unlocked('\'');
        if (*next == '"')
            putchar_unlocked('"');
        putchar_unlocked(*next);
        is_cell_start = *next == ';' || (is_cell_start && strchr(" \"", *next));
    }
    if (needs_quotes)
        putchar_unlocked('"');
    putchar_unlocked(terminator);
    free(escaped);
}

/* A finite score is a number and needs no apostrophe, but "-inf" would parse as a formula. */
static void print_score_cell(const struct pairscore_value *artifact, const char *key)
{
    if (isfinite(pairscore_real(pairscore_get(artifact, key))))
        printf("%s,", member_format_double(artifact, key).text);
    else
        print_text_cell(member_format_double(artifact, key).text, ',');
}

void artifact_csv_print_header(void)
{
    puts("id,metric,evaluation,version,status,reason,old_score,new_score,new_id,new_status,"
         "supersedes,time,labels");
}

void artifact_csv_print_row(const struct pairscore_value *artifact)
{
    static const char *const leading_keys[] = {"id",     "metric", "evaluation", "metric_version",
                                               "status", "reason"};
    const struct pairscore_value *replacement = pairscore_get(artifact, "replacement");
    bool is_old_score =
        pairscore_get(artifact, "superseded_by") || member_equals(artifact, "kind", "import");
    const struct pairscore_value *latest = is_old_score ? replacement : artifact;
    char *labels = member_join_items(artifact, "labels", ", ");

    for (size_t i = 0; i < COUNT_OF(leading_keys); i++)
        print_text_cell(member_get_string(artifact, leading_keys[i]), ',');
    print_score_cell(artifact, is_old_score ? "score" : "previous_score");
    print_score_cell(latest, "score");
    print_text_cell(member_get_string(replacement, "id"), ',');
    print_text_cell(member_get_string(latest, "status"), ',');
    print_text_cell(member_get_string(artifact, "supersedes"), ',');
    print_text_cell(member_get_score_time(artifact), ',');
    print_text_cell(labels, '\n');
    free(labels);
}
