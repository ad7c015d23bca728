#include "client/cli/support/reason_counts.h"

#include <stdlib.h>

#include "client/cli/support/artifact_status.h"
#include "client/cli/support/member.h"
#include "client/cli/support/table.h"

static struct reason_count *find_or_add_row(struct reason_counts *counts,
                                            const struct pairscore_value *item)
{
    const char *status = member_get_string(item, "status"),
               *reason = member_get_string(item, "reason");
    struct reason_count *row = counts->rows;

    for (; row < counts->rows + counts->row_count; row++)
        if (strcmp(row->status, status) == 0 && strcmp(row->reason, reason) == 0)
            return row;
    if (counts->row_count++ == REASON_COUNTS_ROWS_MAX)
        die(EXIT_FAULT, "the daemon returned more than %zu distinct reasons",
            REASON_COUNTS_ROWS_MAX);
    snprintf(row->status, sizeof row->status, "%s", status);
    snprintf(row->reason, sizeof row->reason, "%s", reason);
    return row;
}

void reason_counts_add(struct reason_counts *counts, const struct pairscore_value *result)
{
    const struct pairscore_value *item;

    for (size_t i = 0; (item = member_get_item(result, "counts", i)); i++)
        find_or_add_row(counts, item)->artifact_count += member_get_integer(item, "count");
    for (size_t i = 0; (item = member_get_item(result, "repaired", i)); i++)
        find_or_add_row(counts, item)->repaired_count += member_get_integer(item, "count");
}

int64_t reason_counts_get_total(const struct reason_counts *counts, const char *status_or_reason)
{
    int64_t total = 0;

    for (size_t i = 0; i < counts->row_count; i++) {
        const struct reason_count *row = &counts->rows[i];
        if (!status_or_reason || strcmp(row->status, status_or_reason) == 0 ||
            strcmp(row->reason, status_or_reason) == 0)
            total += row->artifact_count;
    }
    return total;
}

static int compare_rows(const void *left, const void *right)
{
    const struct reason_count *a = left, *b = right;
    int order = get_status_rank(a->status) - get_status_rank(b->status);

    return order ? order : strcmp(a->reason, b->reason);
}

void reason_counts_print(struct reason_counts *counts, const char *title)
{
    struct table table = {.column_count = 4, .indent = 2, .right_aligned_mask = 1};

    if (counts->row_count == 0)
        return;
    qsort(counts->rows, counts->row_count, sizeof *counts->rows, compare_rows);
    for (size_t i = 0; i < counts->row_count; i++) {
        const struct reason_count *row = &counts->rows[i];
        table_add_text(&table, format_count((uint64_t)row->artifact_count).text);
        table_add_status(&table, row->status);
        table_add_text(&table, row->reason);
        if (row->repaired_count > 0)
            table_add_formatted(&table, STYLE_PLAIN, "%s repaired",
                                format_count((uint64_t)row->repaired_count).text);
        else
            table_add_text(&table, "");
    }
    print_heading(title);
    table_flush(&table);
}

void reason_counts_write_json(const struct reason_counts *counts, struct json_writer *writer)
{
    json_begin_array(writer);
    for (size_t i = 0; i < counts->row_count; i++) {
        const struct reason_count *row = &counts->rows[i];
        json_begin_object(writer);
        json_write_string(json_write_key(writer, "status"), row->status);
        json_write_string(json_write_key(writer, "reason"), row->reason);
        json_write_integer(json_write_key(writer, "count"), row->artifact_count);
        json_end_object(writer);
    }
    json_end_array(writer);
}
