#include "daemon/ledger/files.h"

#include <endian.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "daemon/ledger/migrations.h"

/* The start of a SQLite database. Integers are big-endian. */
struct sqlite_header {
    char magic[16];
    uint16_t page_size;
    uint8_t write_version, read_version;
    uint8_t other_fields[40];
    uint32_t user_version, incremental_vacuum, application_id;
};
static_assert(offsetof(struct sqlite_header, user_version) == 60);

constexpr uint8_t VERSION_WAL = 2;

bool ledger_files_open(struct ledger_files *files, const char *path)
{
    char link_name[64];

    files->fd = open(path, O_RDONLY | O_CLOEXEC);
    if (files->fd < 0)
        return false;
    fstat(files->fd, &files->identity);
    snprintf(link_name, sizeof link_name, ".pairscore-%ju-wal", (uintmax_t)files->identity.st_ino);
    if (format_path(files->path, "%s", path) && format_path(files->wal_path, "%s-wal", path) &&
        format_path(files->shm_path, "%s-shm", path) &&
        format_sibling_path(files->wal_link_path, path, link_name))
        return true;
    ledger_files_close(files);
    return false;
}

void ledger_files_close(struct ledger_files *files)
{
    if (files->fd >= 0)
        close(files->fd);
    files->fd = -1;
}

struct ledger_header ledger_files_read_header(const struct ledger_files *files)
{
    struct sqlite_header header;

    if (pread(files->fd, &header, sizeof header, 0) != sizeof header ||
        be32toh(header.application_id) != APPLICATION_ID)
        return (struct ledger_header){};
    return (struct ledger_header){be32toh(header.user_version),
                                  header.write_version == VERSION_WAL};
}

int ledger_files_set_wal_mode(sqlite3 *db)
{
    static const uint8_t versions[] = {VERSION_WAL, VERSION_WAL};
    sqlite3_file *file;

    sqlite3_file_control(db, "main", SQLITE_FCNTL_FILE_POINTER, (void *)&file);
    int code = file->pMethods->xWrite(file, versions, sizeof versions,
                                      offsetof(struct sqlite_header, write_version));
    return code == SQLITE_OK ? file->pMethods->xSync(file, SQLITE_SYNC_FULL) : code;
}

int64_t ledger_files_get_wal_size(const struct ledger_files *files)
{
    struct stat wal = file_get_status(files->wal_path),
                link = file_get_status(files->wal_link_path);

    return wal.st_size + (link.st_ino == wal.st_ino ? 0 : link.st_size);
}
