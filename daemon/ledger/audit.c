#include "daemon/ledger/audit.h"

#include <inttypes.h>

#include "daemon/ledger/index/index.h"
#include "daemon/ledger/migrations.h"
#include "daemon/ledger/upload.h"
#include "daemon/ledger/values.h"

/* Checks that each object of `reference` exists in `transaction`, with the same definition. */
static bool check_required_objects(struct transaction *transaction, struct transaction *reference,
                                   struct audit *audit)
{
    sqlite3_stmt *rows = sql_prepare(
        reference, "SELECT type, name, sql FROM sqlite_schema WHERE sql NOTNULL", nullptr);

    while (sql_step(reference, rows)) {
        struct cell type = cell_read(rows, 0), name = cell_read(rows, 1);
        if (!sql_execute(transaction,
                         SQL(transaction, "SELECT 1 FROM sqlite_schema WHERE name = ? AND sql = ?",
                             name, cell_read(rows, 2))))
            return audit_report_damage(audit, 0, "the %.*s \"%.*s\" was altered or removed",
                                       SLICE_ARGS(type.bytes), SLICE_ARGS(name.bytes));
    }
    return true;
}

/* Users may add tables, views and indexes. A trigger or a unique index on a table of `reference`
 * could change or reject the daemon's writes. */
static bool check_added_objects(struct transaction *transaction, struct transaction *reference,
                                struct audit *audit)
{
    static const char FIND_OBJECT[] = "SELECT 1 FROM sqlite_schema WHERE name = ? COLLATE NOCASE";
    sqlite3_stmt *rows = sql_prepare(
        transaction,
        "SELECT type, name, tbl_name FROM sqlite_schema AS object WHERE sql NOTNULL AND "
        "(type = 'trigger' OR type = 'index' AND name IN "
        "(SELECT name FROM pragma_index_list(object.tbl_name) WHERE \"unique\"))",
        nullptr);
    bool is_intact = true;

    while (is_intact && sql_step(transaction, rows)) {
        struct cell type = cell_read(rows, 0), name = cell_read(rows, 1);
        /* Triggers have their own namespace, so one may have the name of a required object. */
        bool is_required = !slice_equals_string(type.bytes, "trigger") &&
                           sql_execute(reference, SQL(reference, FIND_OBJECT, name));
        if (!is_required && sql_execute(reference, SQL(reference, FIND_OBJECT, cell_read(rows, 2))))
            is_intact = audit_report_damage(
                audit, 0,
                "the %.*s \"%.*s\" was added, and could change or reject writes; stop the daemon, "
                "and drop it with SQLite",
                SLICE_ARGS(type.bytes), SLICE_ARGS(name.bytes));
    }
    sql_reset(rows);
    return is_intact;
}

/* A modified view would show SQL users wrong data, just as a modified row would. */
static bool check_schema(struct transaction *transaction, int64_t version, struct audit *audit)
{
    struct transaction *reference = transaction_open(":memory:", SQLITE_OPEN_READWRITE);

    if (!reference)
        return transaction_check_allocation(transaction, false);
    migrations_apply(reference, 0, version);
    bool is_intact = check_required_objects(transaction, reference, audit) &&
                     check_added_objects(transaction, reference, audit);
    is_intact = transaction_check_allocation(transaction, !reference->error_code) && is_intact;
    transaction_close(reference);
    return is_intact;
}

/* The pages of a segment that later decisions modify. */
struct mutable_pages {
    struct segment_summary summary;
    uint8_t states[SEGMENT_ENTRY_COUNT];
};

/* The state of a pass over all entries that verifies the chain and rebuilds the index. */
struct replay {
    struct transaction *transaction;
    struct audit *audit;
    struct chain_head head;
    struct index_segment segment;
    struct buffer mutable_pages; /* One struct mutable_pages per full segment. */
};

static bool check_page(struct replay *replay, int64_t segment_number, int page,
                       struct slice expected)
{
    return slice_equals(index_read_page(replay->transaction, segment_number, page), expected) ||
           audit_report_damage(replay->audit, 0,
                               "the search index of entries %" PRId64 " to %" PRId64
                               " is inconsistent with those entries",
                               segment_number * SEGMENT_ENTRY_COUNT + 1,
                               (segment_number + 1) * SEGMENT_ENTRY_COUNT);
}

static bool replay_index(struct replay *replay, const struct entry *entry)
{
    struct mutable_pages *rebuilt = (struct mutable_pages *)replay->mutable_pages.bytes;

    if (!transaction_check_allocation(replay->transaction,
                                      segment_add_entry(&replay->segment, entry)))
        return false;
    if (rebuilt && entry->subject_seq > 0 &&
        get_segment_number(entry->subject_seq) < get_segment_number(entry->seq)) {
        rebuilt += get_segment_number(entry->subject_seq);
        segment_apply_decision(entry, &rebuilt->states[get_segment_offset(entry->subject_seq)],
                               &rebuilt->summary);
    }
    if (entry->seq % SEGMENT_ENTRY_COUNT != 0)
        return true;
    for (int page = 0; page < PAGE_COUNT; page++)
        if (page != PAGE_STATES && page != PAGE_SUMMARY &&
            !check_page(replay, get_segment_number(entry->seq), page,
                        segment_get_page(&replay->segment, page)))
            return false;
    struct mutable_pages completed = {.summary = replay->segment.summary};
    memcpy(completed.states, replay->segment.states, SEGMENT_ENTRY_COUNT);
    buffer_append(&replay->mutable_pages, &completed, sizeof completed);
    segment_free(&replay->segment);
    return transaction_check_allocation(replay->transaction, !replay->mutable_pages.has_failed);
}

static bool replay_entry(struct replay *replay, sqlite3_stmt *row)
{
    struct cell cells[COLUMN_COUNT];
    struct entry entry;
    int64_t seq = replay->head.seq + 1;

    sql_read_entry(row, cells, &entry);
    if (entry.seq < seq)
        return audit_report_damage(replay->audit, entry.seq, "entry %" PRId64 " was inserted",
                                   entry.seq);
    if (entry.seq > seq)
        return audit_report_damage(replay->audit, seq, "entry %" PRId64 " is missing", seq);
    struct digest hash = chain_hash_entry(&replay->head.hash, cells);
    if (!digest_equals(&hash, &entry.hash))
        return audit_report_damage(
            replay->audit, seq,
            "entry %" PRId64 " does not match its hash: it was edited, moved or inserted", seq);
    if (entry.status != reason_get_status(entry.reason))
        return audit_report_damage(replay->audit, seq,
                                   "entry %" PRId64 " has a status that does not match its reason",
                                   seq);
    replay->head = (struct chain_head){seq, hash, entry.created_at.value};
    return replay_index(replay, &entry);
}

static bool check_mutable_pages(struct replay *replay)
{
    struct transaction *transaction = replay->transaction;
    const struct mutable_pages *rebuilt = (const struct mutable_pages *)replay->mutable_pages.bytes;
    int64_t segment_count = (int64_t)(replay->mutable_pages.size / sizeof *rebuilt);

    for (int64_t number = 0; number < segment_count; number++, rebuilt++)
        if (!check_page(replay, number, PAGE_STATES,
                        (struct slice){(const char *)rebuilt->states, sizeof rebuilt->states}) ||
            !check_page(replay, number, PAGE_SUMMARY,
                        (struct slice){(const char *)&rebuilt->summary, sizeof rebuilt->summary}))
            return false;
    return sql_execute_text(transaction, "SELECT count(*) FROM index_pages") ==
               segment_count * PAGE_COUNT ||
           audit_report_damage(replay->audit, 0,
                               "the search index has pages for entries that do not exist");
}

static bool check_chain(struct transaction *transaction, const struct digest *head,
                        struct audit *audit)
{
    sqlite3_stmt *rows = sql_prepare(transaction, "SELECT * FROM entries ORDER BY seq", nullptr);
    struct replay replay = {.transaction = transaction, .audit = audit};
    bool is_head_found = !head->is_known, is_intact = true;

    while (is_intact && sql_step(transaction, rows)) {
        is_intact = replay_entry(&replay, rows);
        is_head_found = is_head_found || digest_equals(head, &replay.head.hash);
    }
    sql_reset(rows);
    if (is_intact && !is_head_found)
        is_intact = audit_report_damage(audit, 0,
                                        "no entry has the head hash %s: the ledger was truncated "
                                        "or rewritten, or the hash belongs to another ledger",
                                        format_digest(head).text);
    is_intact = is_intact && check_mutable_pages(&replay);
    segment_free(&replay.segment);
    buffer_free(&replay.mutable_pages);
    return is_intact;
}

static bool check_values(struct transaction *transaction, struct audit *audit)
{
    sqlite3_stmt *rows = sql_prepare(
        transaction,
        "SELECT seq, name, n FROM entries AS stored WHERE kind = 'values' AND name IS NOT NULL AND "
        "NOT EXISTS (SELECT 1 FROM entries WHERE kind IN ('values', 'drop') AND "
        "name = stored.name AND seq > stored.seq)",
        nullptr);

    for (; sql_step(transaction, rows); audit->array_count++) {
        struct digest digest = values_parse_digest(cell_read(rows, 1).bytes);
        int64_t seq = sqlite3_column_int64(rows, 0);
        if (!values_verify(transaction, &digest, (size_t)sqlite3_column_int64(rows, 2))) {
            sql_reset(rows);
            audit->damaged_values = digest;
            return audit_report_damage(audit, seq, "the retained values %s are modified or missing",
                                       format_digest(&digest).text);
        }
    }
    int64_t digest_count =
        sql_execute_text(transaction, "SELECT count(DISTINCT sha256) FROM pieces");
    int64_t upload_count;
    return (ledger_check_uploads(transaction, &upload_count) &&
            digest_count == audit->array_count + upload_count) ||
           audit_report_damage(audit, 0,
                               "the ledger contains retained values that no entry records");
}

static bool check_sqlite_integrity(struct transaction *transaction, struct audit *audit)
{
    static const char READ_ERROR_TEXT[] = "unable to get the page";
    sqlite3_stmt *row = sql_prepare(transaction, "PRAGMA integrity_check(1)", nullptr);

    if (!sql_step(transaction, row))
        return false;
    struct slice result = cell_read(row, 0).bytes;
    /* integrity_check reports an I/O error as if it were corruption. */
    if (memmem(result.bytes, result.size, READ_ERROR_TEXT, sizeof READ_ERROR_TEXT - 1))
        transaction_check(transaction, SQLITE_IOERR);
    bool is_intact = slice_equals_string(result, "ok") ||
                     audit_report_damage(audit, 0, "SQLite reports database corruption: %.*s",
                                         SLICE_ARGS(result));
    sql_reset(row);
    return is_intact;
}

bool ledger_finish_audit(struct transaction *transaction, struct audit *audit)
{
    if (transaction->error_code == SQLITE_CORRUPT) { /* This is the audit's result, not an error. */
        transaction->error_code = SQLITE_OK;
        return audit_report_damage(audit, 0, "SQLite reports database corruption: %s",
                                   transaction->error_message);
    }
    return audit->damage.code == ERROR_NONE && !transaction->error_code;
}

bool ledger_audit(struct transaction *transaction, const struct digest *head, struct audit *audit)
{
    bool is_intact = check_schema(transaction, LATEST_VERSION, audit) &&
                     check_chain(transaction, head, audit) && check_values(transaction, audit) &&
                     check_sqlite_integrity(transaction, audit);

    return ledger_finish_audit(transaction, audit) && is_intact;
}

bool ledger_audit_and_migrate(struct transaction *transaction, int64_t version, struct audit *audit)
{
    if (version > 0 && !check_schema(transaction, version, audit))
        return false;
    migrations_apply(transaction, version, LATEST_VERSION);
    transaction_load_head(transaction);
    return check_chain(transaction, &(struct digest){}, audit);
}
