#include "daemon/ledger/index/index.h"

void index_update_tail(struct transaction *transaction)
{
    int64_t head_seq = transaction->head.seq;
    int64_t tail_start = head_seq - head_seq % SEGMENT_ENTRY_COUNT;
    struct cell cells[COLUMN_COUNT];
    struct entry entry;

    if (transaction->tail_seq == head_seq && head_seq > 0)
        return;
    if (transaction->tail_seq <= tail_start || transaction->tail_seq > head_seq) {
        segment_free(&transaction->tail);
        transaction->tail_seq = tail_start;
    }
    sqlite3_stmt *rows = SQL(transaction, "SELECT * FROM entries WHERE seq > ? ORDER BY seq",
                             SQL_INTEGER(transaction->tail_seq));
    while (sql_step(transaction, rows)) {
        sql_read_entry(rows, cells, &entry);
        transaction_check_allocation(transaction, segment_add_entry(&transaction->tail, &entry));
    }
    transaction->tail_seq = head_seq;
}

static void store_tail(struct transaction *transaction, int64_t segment_number)
{
    for (int page = 0; page < PAGE_COUNT; page++)
        sql_execute(transaction,
                    SQL(transaction, "INSERT OR REPLACE INTO index_pages VALUES (?, ?)",
                        SQL_INTEGER(make_page_key(segment_number, page)),
                        SQL_BLOB(segment_get_page(&transaction->tail, page))));
    segment_free(&transaction->tail);
}

static void patch_page(struct transaction *transaction, int64_t key, int offset, const void *bytes,
                       int size)
{
    sqlite3_blob *page = nullptr;

    if (transaction_check(transaction, sqlite3_blob_open(transaction->db, "main", "index_pages",
                                                         "data", key, true, &page)))
        transaction_check(transaction, sqlite3_blob_write(page, bytes, size, offset));
    transaction_check(transaction, sqlite3_blob_close(page));
}

static void update_stored_state(struct transaction *transaction, const struct entry *decision)
{
    int64_t segment_number = get_segment_number(decision->subject_seq);
    struct segment_summary old_summary;
    uint8_t state;

    index_read_summaries(transaction, segment_number, 1, &old_summary);
    struct segment_summary new_summary = old_summary;
    segment_apply_decision(decision, &state, &new_summary);
    patch_page(transaction, make_page_key(segment_number, PAGE_STATES),
               get_segment_offset(decision->subject_seq), &state, 1);
    if (new_summary.reasons != old_summary.reasons ||
        new_summary.has_amendments != old_summary.has_amendments)
        patch_page(transaction, make_page_key(segment_number, PAGE_SUMMARY), 0, &new_summary,
                   sizeof new_summary);
}

void index_add_entry(struct transaction *transaction, const struct entry *entry)
{
    transaction_check_allocation(transaction, segment_add_entry(&transaction->tail, entry));
    transaction->tail_seq = entry->seq;
    if (entry->subject_seq &&
        get_segment_number(entry->subject_seq) != get_segment_number(entry->seq))
        update_stored_state(transaction, entry);
    if (entry->seq % SEGMENT_ENTRY_COUNT == 0)
        store_tail(transaction, get_segment_number(entry->seq));
}

struct slice index_read_page(struct transaction *transaction, int64_t segment_number, int page)
{
    struct buffer *copy = &transaction->page_buffer;

    if (segment_number == transaction->head.seq / SEGMENT_ENTRY_COUNT)
        return segment_get_page(&transaction->tail, page);
    sqlite3_stmt *row = SQL(transaction, "SELECT data FROM index_pages WHERE key = ?",
                            SQL_INTEGER(make_page_key(segment_number, page)));
    if (!sql_step(transaction, row))
        return (struct slice){};
    copy->size = 0;
    buffer_append(copy, sqlite3_column_blob(row, 0), (size_t)sqlite3_column_bytes(row, 0));
    sql_reset(row);

    bool has_valid_size =
        page < POSTING_PAGE_COUNT || copy->size == segment_get_page(&transaction->tail, page).size;
    if (!transaction_check_allocation(transaction, !copy->has_failed))
        buffer_free(copy);
    else if (has_valid_size)
        return copy->size ? (struct slice){copy->bytes, copy->size} : slice_from_string("");
    return (struct slice){};
}

void index_read_summaries(struct transaction *transaction, int64_t first_segment, int64_t count,
                          struct segment_summary *summaries)
{
    int64_t first_key = make_page_key(first_segment, PAGE_SUMMARY);
    int64_t tail_segment = transaction->head.seq / SEGMENT_ENTRY_COUNT;
    sqlite3_stmt *rows =
        SQL(transaction, "SELECT key, data FROM index_pages WHERE key >= ? AND key < ?",
            SQL_INTEGER(first_key), SQL_INTEGER(first_key + count));

    for (int64_t i = 0; i < count; i++)
        summaries[i] = (struct segment_summary){
            .reasons = UINT64_MAX, .has_amendments = 1, .latest_seconds = UINT32_MAX};
    while (sql_step(transaction, rows)) {
        uint64_t i = (uint64_t)sqlite3_column_int64(rows, 0) - (uint64_t)first_key;
        const void *page = sqlite3_column_blob(rows, 1);
        if (i < (uint64_t)count && sqlite3_column_bytes(rows, 1) == sizeof *summaries)
            memcpy(&summaries[i], page, sizeof *summaries);
    }
    if (tail_segment >= first_segment && tail_segment < first_segment + count)
        summaries[tail_segment - first_segment] = transaction->tail.summary;
}
