#include "daemon/ledger/values.h"

#include "daemon/base/log.h"
#include "daemon/ledger/transaction.h"

int64_t values_get_size(struct transaction *transaction, const struct digest *digest)
{
    struct short_string name = format_digest(digest);

    return sql_execute(
        transaction,
        SQL(transaction,
            "SELECT coalesce((SELECT n FROM entries WHERE kind = 'values' AND name = ?1 AND seq > "
            "(SELECT coalesce(max(seq), 0) FROM entries WHERE kind = 'drop' AND name = ?1)), -1)",
            SQL_TEXT(slice_from_string(name.text))));
}

void values_append_entry(struct transaction *transaction, const struct digest *digest,
                         struct entry entry)
{
    struct short_string name = format_digest(digest);

    entry.name = slice_from_string(name.text);
    ledger_append_or_fail(transaction, &entry);
}

struct digest values_parse_digest(struct slice name)
{
    struct digest digest = {};

    digest.is_known = parse_hex(name, digest.bytes, DIGEST_BYTES);
    return digest;
}

bool values_write_chunk(struct transaction *transaction, const struct digest *digest,
                        struct slice bytes, size_t chunk_index)
{
    size_t offset = chunk_index * CHUNK_BYTES, remaining = bytes.size - offset;
    struct slice data = {remaining ? bytes.bytes + offset : "",
                         remaining < CHUNK_BYTES ? remaining : CHUNK_BYTES};

    sql_execute(transaction, SQL(transaction, "INSERT OR IGNORE INTO pieces VALUES (?, ?, ?)",
                                 SQL_BLOB(digest_get_bytes(digest)),
                                 SQL_INTEGER((int64_t)chunk_index), SQL_BLOB(data)));
    return remaining > CHUNK_BYTES;
}

static void write_chunks(struct transaction *transaction, const struct digest *digest,
                         struct slice bytes)
{
    for (size_t chunk_index = 0; values_write_chunk(transaction, digest, bytes, chunk_index);)
        chunk_index++;
}

static void delete_chunks(struct transaction *transaction, const struct digest *digest)
{
    sql_execute(transaction, SQL(transaction, "DELETE FROM pieces WHERE sha256 = ?",
                                 SQL_BLOB(digest_get_bytes(digest))));
}

void values_store(struct transaction *transaction, const struct digest *digest, struct slice bytes,
                  struct slice created_by)
{
    if (values_get_size(transaction, digest) >= 0) {
        if (bytes.size <= LARGE_VALUES_BYTES && !values_verify(transaction, digest, bytes.size))
            values_repair(transaction, digest, bytes, created_by);
        return;
    }
    write_chunks(transaction, digest, bytes);
    values_append_entry(transaction, digest,
                        (struct entry){.kind = ENTRY_VALUES,
                                       .created_by = created_by,
                                       .n = KNOWN_INTEGER((int64_t)bytes.size)});
}

void values_repair(struct transaction *transaction, const struct digest *digest, struct slice bytes,
                   struct slice created_by)
{
    if (transaction->error_code || values_get_size(transaction, digest) < 0)
        return;
    log_event("%.*s is repairing the stored array with sha256 %s", SLICE_ARGS(created_by),
              format_digest(digest).text);
    delete_chunks(transaction, digest);
    write_chunks(transaction, digest, bytes);
}

bool values_load(struct transaction *transaction, const struct digest *digest, char *bytes,
                 size_t size)
{
    if (transaction->error_code)
        return false;
    sqlite3_stmt *rows =
        SQL(transaction, "SELECT piece, data FROM pieces WHERE sha256 = ? ORDER BY piece",
            SQL_BLOB(digest_get_bytes(digest)));
    struct hasher hasher;
    int64_t chunk_count = 0;
    size_t offset = 0;

    hasher_init(&hasher);
    for (; sql_step(transaction, rows); chunk_count++) {
        struct cell data = cell_read(rows, 1);
        if (sqlite3_column_int64(rows, 0) != chunk_count || data.type != SQLITE_BLOB ||
            data.bytes.size > size - offset || (chunk_count > 0 && data.bytes.size == 0)) {
            sql_reset(rows);
            return false;
        }
        hasher_update(&hasher, data.bytes.bytes, data.bytes.size);
        if (bytes)
            memcpy(bytes + offset, data.bytes.bytes, data.bytes.size);
        offset += data.bytes.size;
    }
    if (transaction->error_code == SQLITE_CORRUPT) /* A damaged page affects only these values. */
        transaction->error_code = SQLITE_OK;
    struct digest actual = hasher_finish(&hasher);
    return chunk_count > 0 && offset == size && digest_equals(&actual, digest) &&
           !transaction->error_code;
}

bool values_verify(struct transaction *transaction, const struct digest *digest, size_t size)
{
    return values_load(transaction, digest, nullptr, size);
}

void values_record_drop(struct transaction *transaction, const struct digest *digest,
                        struct slice created_by, struct slice note)
{
    values_append_entry(transaction, digest,
                        (struct entry){.kind = ENTRY_DROP, .created_by = created_by, .note = note});
}

bool values_erase_chunks(struct transaction *transaction, const struct digest *digest)
{
    transaction->checkpoint = CHECKPOINT_ERASE;
    delete_chunks(transaction, digest);
    return sqlite3_changes(transaction->db) > 0;
}

bool values_were_erased_since(struct transaction *transaction, const struct digest *digest,
                              int64_t seq)
{
    struct short_string name = format_digest(digest);

    return ledger_has_name_since(transaction, ENTRY_DROP, slice_from_string(name.text), seq);
}
