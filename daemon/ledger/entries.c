#include "daemon/ledger/entries.h"

#include "daemon/ledger/index/index.h"
#include "schema/timestamp.h"

struct chain_head ledger_get_head(const struct transaction *transaction)
{
    return transaction->head;
}

bool ledger_has_failed(const struct transaction *transaction)
{
    return transaction->error_code != SQLITE_OK;
}

msgpack_zone *ledger_reset_scratch_zone(struct transaction *transaction)
{
    msgpack_zone_clear(&transaction->scratch);
    return &transaction->scratch;
}

/* A typical entry sets a third of the columns, so one statement is cached per set of columns. */
static sqlite3_stmt *prepare_insert(struct transaction *transaction,
                                    const bool has_column[COLUMN_COUNT])
{
    for (size_t i = 0; i < INSERTS_MAX; i++)
        if (memcmp(transaction->inserts[i].has_column, has_column, COLUMN_COUNT) == 0)
            return transaction->inserts[i].prepared;

    sqlite3_str *builder = sqlite3_str_new(transaction->db);
    sqlite3_str_appendall(builder, "INSERT OR IGNORE INTO entries VALUES (?");
    for (int i = 1; i < COLUMN_COUNT; i++)
        sqlite3_str_appendall(builder, has_column[i] ? ",?" : ",NULL");
    sqlite3_str_appendall(builder, ")");
    char *sql = sqlite3_str_finish(builder);

    struct cached_insert *insert =
        &transaction->inserts[transaction->next_insert_slot++ % INSERTS_MAX];
    sqlite3_finalize(insert->prepared);
    *insert = (struct cached_insert){};
    if (transaction_check_allocation(transaction, sql) &&
        transaction_check(transaction,
                          sqlite3_prepare_v3(transaction->db, sql, -1, SQLITE_PREPARE_PERSISTENT,
                                             &insert->prepared, nullptr)))
        memcpy(insert->has_column, has_column, COLUMN_COUNT);
    sqlite3_free(sql);
    return insert->prepared;
}

bool ledger_append(struct transaction *transaction, struct entry *entry)
{
    struct chain_head *head = &transaction->head;
    struct cell cells[COLUMN_COUNT];
    struct short_string buffers[COLUMN_COUNT];
    bool has_column[COLUMN_COUNT];
    int64_t now = timestamp_get_current();

    index_update_tail(transaction);
    entry->seq = head->seq + 1;
    entry->created_at = KNOWN_INTEGER(now > head->created_at ? now : head->created_at);
    entry->clock_at = now < head->created_at ? KNOWN_INTEGER(now) : (struct optional_integer){};
    entry->status = reason_get_status(entry->reason);
    if (entry->kind == ENTRY_AMENDMENT)
        entry->amendment_seq = entry->seq;
    entry->hash.is_known = true;
    for (int i = 0; i < COLUMN_COUNT; i++) {
        cells[i] = cell_from_field(&entry_record.fields[i], entry, &buffers[i]);
        has_column[i] = cells[i].type != SQLITE_NULL;
    }
    entry->hash = chain_hash_entry(&head->hash, cells); /* Its cell points at this field. */

    sqlite3_stmt *insert = prepare_insert(transaction, has_column);
    for (int i = 0, parameter = 1; insert && i < COLUMN_COUNT; i++)
        if (has_column[i])
            transaction_check(transaction, cell_bind(insert, parameter++, cells[i]));
    sql_execute(transaction, insert);
    if (transaction->error_code || sqlite3_changes(transaction->db) == 0)
        return false;
    *head = (struct chain_head){entry->seq, entry->hash, entry->created_at.value};
    index_add_entry(transaction, entry);
    return true;
}

void ledger_append_or_fail(struct transaction *transaction, struct entry *entry)
{
    if (!ledger_append(transaction, entry))
        transaction_check(transaction, SQLITE_CONSTRAINT);
}

void ledger_set_snapshot_seq(struct transaction *transaction, int64_t seq)
{
    transaction->snapshot_seq = seq;
}

static int64_t get_created_at(struct transaction *transaction, int64_t seq)
{
    return sql_execute(transaction, SQL(transaction, "SELECT created_at FROM entries WHERE seq = ?",
                                        SQL_INTEGER(seq)));
}

struct seq_range ledger_find_head_at(struct transaction *transaction, struct optional_integer time)
{
    int64_t low = 0, high = transaction->head.seq;

    if (!time.is_known)
        return (struct seq_range){high, high};
    /* A binary search: created_at never decreases. */
    while (low < high) {
        int64_t middle = high - (high - low) / 2;
        if (get_created_at(transaction, middle) <= time.value)
            low = middle;
        else
            high = middle - 1;
    }
    /* The next entry is misdated if the clock has since shown an earlier time. It and its
     * successors may then predate `time`, up to the first entry whose clock is known to be later.
     */
    int64_t next_created_at = get_created_at(transaction, low + 1);
    if (next_created_at > timestamp_get_current())
        return (struct seq_range){low, transaction->head.seq};
    int64_t last = sql_execute(
        transaction, SQL(transaction,
                         "SELECT max(?1, "
                         "coalesce((SELECT max(+seq) FROM entries WHERE clock_at <= ?2), 0), "
                         "coalesce((SELECT min(+seq) - 1 FROM entries WHERE clock_at > ?2 AND "
                         "clock_at < ?3), 0))",
                         SQL_INTEGER(low), SQL_INTEGER(time.value), SQL_INTEGER(next_created_at)));
    return (struct seq_range){low, last};
}

int64_t ledger_set_snapshot_time(struct transaction *transaction, struct optional_integer time)
{
    int64_t seq = ledger_find_head_at(transaction, time).last;

    if (time.is_known)
        transaction->snapshot_seq = seq;
    return seq;
}

static bool fetch_entry(struct transaction *transaction, sqlite3_stmt *query, msgpack_zone *zone,
                        struct entry *entry)
{
    struct cell cells[COLUMN_COUNT];

    if (!sql_step(transaction, query))
        return false;
    sql_read_entry(query, cells, entry);
    bool is_copied = transaction_check_allocation(transaction, entry_copy_to_zone(entry, zone));
    sql_reset(query);
    return is_copied;
}

/* Fetches the first visible entry that satisfies the SQL `condition`. */
#define FETCH_ENTRY(condition, ...)                                                      \
    fetch_entry(transaction,                                                             \
                SQL(transaction, "SELECT * FROM entries WHERE +seq <= ? AND " condition, \
                    SQL_INTEGER(transaction->snapshot_seq), __VA_ARGS__),                \
                zone, entry)

static struct cell make_kind_cell(enum entry_kind kind)
{
    return SQL_TEXT(slice_from_string(entry_kind_names.names[kind]));
}

bool ledger_find_by_seq(struct transaction *transaction, int64_t seq, msgpack_zone *zone,
                        struct entry *entry)
{
    return FETCH_ENTRY("seq = ?", SQL_INTEGER(seq));
}

bool ledger_find_by_id(struct transaction *transaction, struct slice id, msgpack_zone *zone,
                       struct entry *entry)
{
    return FETCH_ENTRY("id = ?", SQL_TEXT(id));
}

bool ledger_find_next_by_id(struct transaction *transaction, struct slice id, msgpack_zone *zone,
                            struct entry *entry)
{
    return FETCH_ENTRY("id > ? ORDER BY id", SQL_TEXT(id));
}

bool ledger_find_successor(struct transaction *transaction, const struct entry *artifact,
                           msgpack_zone *zone, struct entry *entry)
{
    /* Requiring a later seq makes a lineage traversal terminate, even in a damaged ledger. */
    return FETCH_ENTRY("supersedes = ? AND +seq > ?", SQL_TEXT(artifact->id),
                       SQL_INTEGER(artifact->seq));
}

bool ledger_find_replacement(struct transaction *transaction, const struct entry *artifact,
                             msgpack_zone *zone, struct entry *entry)
{
    return FETCH_ENTRY("source = ? AND seq > ? ORDER BY seq DESC",
                       SQL_INTEGER(entry_get_source_seq(artifact)), SQL_INTEGER(artifact->seq));
}

bool ledger_find_by_name(struct transaction *transaction, enum entry_kind kind, struct slice name,
                         msgpack_zone *zone, struct entry *entry)
{
    return FETCH_ENTRY("kind = ? AND name = ? ORDER BY seq DESC", make_kind_cell(kind),
                       SQL_TEXT(name));
}

bool ledger_find_next_name(struct transaction *transaction, enum entry_kind kind,
                           struct slice after_name, msgpack_zone *zone, struct entry *entry)
{
    return FETCH_ENTRY("kind = ? AND name > ? ORDER BY name", make_kind_cell(kind),
                       SQL_TEXT(after_name.bytes ? after_name : slice_from_string(""))) &&
           ledger_find_by_name(transaction, kind, entry->name, zone, entry);
}

bool ledger_find_next_array(struct transaction *transaction, const struct digest *digest,
                            struct slice after_name, msgpack_zone *zone, struct entry *entry)
{
    return FETCH_ENTRY(
        "kind = 'array' AND name > ? AND ? IN (target_sha256, ids_sha256) ORDER BY name",
        SQL_TEXT(after_name.bytes ? after_name : slice_from_string("")),
        SQL_BLOB(digest_get_bytes(digest)));
}

bool ledger_has_name_since(struct transaction *transaction, enum entry_kind kind, struct slice name,
                           int64_t seq)
{
    return sql_execute(transaction,
                       SQL(transaction,
                           "SELECT 1 FROM entries WHERE kind = ? AND name = ? AND seq > ?",
                           make_kind_cell(kind), SQL_TEXT(name), SQL_INTEGER(seq)));
}

bool ledger_has_creator(struct transaction *transaction, enum entry_kind kind,
                        struct slice created_by)
{
    return sql_execute(
        transaction,
        SQL(transaction,
            "SELECT 1 FROM entries WHERE kind = ? AND name IS NOT NULL AND created_by = ?",
            make_kind_cell(kind), SQL_TEXT(created_by)));
}

bool ledger_find_next_decision(struct transaction *transaction, int64_t subject_seq,
                               int64_t after_seq, msgpack_zone *zone, struct entry *entry)
{
    return FETCH_ENTRY("subject = ? AND seq > ? ORDER BY seq", SQL_INTEGER(subject_seq),
                       SQL_INTEGER(after_seq));
}

bool ledger_find_next_status(struct transaction *transaction, int64_t after_seq, msgpack_zone *zone,
                             struct entry *entry)
{
    return FETCH_ENTRY("seq > ? AND status IS NOT NULL ORDER BY seq", SQL_INTEGER(after_seq));
}

static void apply_amendment(struct entry *artifact, const struct entry *amendment)
{
    const struct entry original = *artifact;

    *artifact = *amendment;
    artifact->amendment_seq = amendment->seq;
    artifact->subject_seq = 0;
    artifact->seq = original.seq;
    artifact->hash = original.hash;
    artifact->kind = original.kind;
    artifact->id = original.id;
    artifact->created_at = original.created_at;
    artifact->created_by = original.created_by;
    artifact->note = original.note;
    artifact->details = original.details;
}

void ledger_resolve_artifact(struct transaction *transaction, msgpack_zone *zone,
                             struct entry *artifact)
{
    sqlite3_stmt *decision =
        SQL(transaction,
            "SELECT reason, facts, seq FROM entries WHERE subject = ? AND seq <= ? "
            "ORDER BY seq DESC",
            SQL_INTEGER(artifact->seq), SQL_INTEGER(transaction->snapshot_seq));
    enum reason reason = REASON_NONE;
    struct entry amendment;

    if (!sql_step(transaction, decision))
        return;
    cell_store_in_field(&(struct field){.type = FIELD_ENUM, .enum_names = &reason_names}, &reason,
                        cell_read(decision, 0));
    int64_t amendment_seq = sqlite3_column_int64(decision, 1);
    int64_t decision_seq = sqlite3_column_int64(decision, 2);
    sql_reset(decision);
    if (amendment_seq && ledger_find_by_seq(transaction, amendment_seq, zone, &amendment))
        apply_amendment(artifact, &amendment);
    artifact->decision_seq = decision_seq;
    artifact->reason = reason;
    artifact->status = reason_get_status(reason);
}
