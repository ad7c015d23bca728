#include "client/formats/parquet/dataset.h"

#include <dirent.h>
#include <errno.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "client/formats/parquet/query.h"

struct part_list {
    const char *root;
    msgpack_zone *zone;
    msgpack_sbuffer parts; /* An array of struct parquet_part. */
};

static bool add_part(struct part_list *list, struct parquet_part part, struct error *error)
{
    return (part.path &&
            msgpack_sbuffer_write(&list->parts, (const char *)&part, sizeof part) == 0) ||
           fail_out_of_memory(error);
}

static bool check_signatures(const struct file *file, struct error *error)
{
    struct slice contents = file->contents;

    if (!file_has_signature(file, PARQUET_SIGNATURE))
        return fail(error, ERROR_BAD_REQUEST,
                    "the file is not Parquet, and a directory is read as Parquet parts; specify "
                    "one file, or move this one out of the directory");
    if (memcmp(contents.bytes + contents.size - 4, "PAR1", 4) != 0)
        return fail(error, ERROR_BAD_REQUEST, "the Parquet file is truncated; copy it again");
    /* A reader would apply the last footer to the first file's pages. */
    return !memmem(contents.bytes, contents.size, "PAR1PAR1\x15", 9) ||
           fail(error, ERROR_BAD_REQUEST,
                "the file is a concatenation of Parquet files; specify a directory of the parts");
}

static void close_descriptor(void *descriptor)
{
    close(*(const int *)descriptor);
}

/* DuckDB reads only files, so piped or decompressed contents are copied to a file in memory. */
static bool add_single_file(struct part_list *list, const struct file *file, struct error *error)
{
    struct parquet_part part = {.path = file->path, .relative_path = ""};

    if (!check_signatures(file, error))
        return false;
    if (file->is_stored_verbatim)
        return add_part(list, part, error);
    int *copy = zone_allocate(list->zone, 1, sizeof *copy);
    if (!copy || !msgpack_zone_push_finalizer(list->zone, close_descriptor, copy))
        return fail_out_of_memory(error);
    *copy = memfd_create("parquet", MFD_CLOEXEC);
    for (struct slice rest = file->contents; rest.size > 0;) {
        ssize_t size = *copy < 0 ? -1 : write(*copy, rest.bytes, rest.size);
        if (size < 0)
            return fail(error, ERROR_BAD_REQUEST, "cannot copy the contents: %s", strerror(errno));
        rest = (struct slice){rest.bytes + size, rest.size - (size_t)size};
    }
    part.path = query_format(list->zone, "/proc/self/fd/%d", *copy);
    return add_part(list, part, error);
}

static bool check_part_file(const char *path, struct error *error)
{
    struct file file = {.path = path};
    msgpack_zone zone;

    if (!msgpack_zone_init(&zone, MSGPACK_ZONE_CHUNK_SIZE))
        return fail_out_of_memory(error);
    bool ok = file_load(&file, &zone, error) && check_signatures(&file, error);
    msgpack_zone_destroy(&zone);
    return ok;
}

static bool add_directory(struct part_list *list, const char *path, struct error *error);

static bool add_entry(struct part_list *list, const char *directory, const char *name,
                      struct error *error)
{
    static const char *const transaction_logs[] = {"_delta_log", ".hoodie", "_spark_metadata",
                                                   "_temporary"};
    struct parquet_part part = {.path = query_format(list->zone, "%s/%s", directory, name)};
    struct stat status;

    if (!part.path)
        return fail_out_of_memory(error);
    part.relative_path = part.path + strlen(list->root) + 1;
    if (slice_find_index(slice_from_string(name), transaction_logs, COUNT_OF(transaction_logs)) >=
        0)
        return fail(error, ERROR_BAD_REQUEST,
                    "the directory contains %s, so its parts may be obsolete or incomplete; "
                    "export the table as plain Parquet",
                    part.relative_path);
    /* Writers add files such as _SUCCESS, _metadata and .part-0.crc. */
    if (name[0] == '.' || (name[0] == '_' && !strchr(name, '=')))
        return true;
    if (stat(part.path, &status) != 0)
        return fail(error, ERROR_BAD_REQUEST, "%.*s: %s",
                    SLICE_ARGS(slice_from_string(part.relative_path)), strerror(errno));
    if (S_ISDIR(status.st_mode))
        return add_directory(list, part.path, error);
    if (!S_ISREG(status.st_mode))
        return fail(error, ERROR_BAD_REQUEST, "%s is not a regular file", part.relative_path);
    return check_part_file(part.path, error) ? add_part(list, part, error)
                                             : fail_in_part(&part, error);
}

static bool add_directory(struct part_list *list, const char *path, struct error *error)
{
    struct dirent **entries;
    int count = scandir(path, &entries, nullptr, versionsort);
    bool ok = true;

    if (count < 0)
        return fail(error, ERROR_BAD_REQUEST, "cannot list %s: %s", path, strerror(errno));
    for (int i = 0; i < count; i++) {
        ok = ok && add_entry(list, path, entries[i]->d_name, error);
        free(entries[i]);
    }
    free(entries);
    return ok;
}

static bool differ_only_in_digits(const char *a, const char *b)
{
    for (;; a++, b++) {
        a += strspn(a, "0123456789");
        b += strspn(b, "0123456789");
        if (*a != *b || *a == '\0')
            return *a == *b;
    }
}

/* Puts the columns of `part` in the order of those of `first`. */
static bool match_columns(struct parquet_part *part, const struct parquet_part *first,
                          struct error *error)
{
    bool is_match =
        part->column_count == first->column_count && part->index_count == first->index_count;

    for (size_t i = 0; is_match && i < part->column_count; i++) {
        struct parquet_part rest = {.columns = part->columns + i,
                                    .column_count = part->column_count - i};
        size_t index = parquet_part_find_column(&rest, first->columns[i].name);
        if ((is_match = index < rest.column_count)) {
            struct parquet_column column = rest.columns[index];
            rest.columns[index] = rest.columns[0];
            rest.columns[0] = column;
        }
    }
    return is_match || fail(error, ERROR_BAD_REQUEST,
                            "the columns or the index differ from those of %s; save all parts with "
                            "the same columns",
                            first->relative_path);
}

static bool describe_parts(struct parquet_dataset *dataset, size_t file_count, msgpack_zone *zone,
                           struct error *error)
{
    struct parquet_part *first = dataset->parts;

    for (size_t i = 0; i < file_count; i++) {
        struct parquet_part part = dataset->parts[i];
        if (!parquet_part_describe(&part, zone, error))
            return fail_in_part(&part, error);
        if (part.row_count == 0 && (dataset->part_count > 0 || i + 1 < file_count))
            continue;
        dataset->parts[dataset->part_count++] = part;
        if (!match_columns(&part, first, error))
            return fail_in_part(&part, error);
        dataset->has_undefined_order |=
            strchr(part.relative_path, '/') ||
            !differ_only_in_digits(part.relative_path, first->relative_path);
    }
    return true;
}

bool parquet_dataset_open(const struct file *file, msgpack_zone *zone,
                          struct parquet_dataset *dataset, struct error *error)
{
    struct part_list list = {.root = file->path, .zone = zone};
    bool ok = file->is_directory ? add_directory(&list, file->path, error)
                                 : add_single_file(&list, file, error);

    if (!msgpack_zone_push_finalizer(zone, free, list.parts.data)) {
        msgpack_sbuffer_destroy(&list.parts);
        return fail_out_of_memory(error);
    }
    *dataset = (struct parquet_dataset){.parts = (struct parquet_part *)list.parts.data};
    if (ok && !dataset->parts)
        return fail(error, ERROR_BAD_REQUEST,
                    "the file is a directory without Parquet parts; specify a file");
    return ok && describe_parts(dataset, list.parts.size / sizeof *dataset->parts, zone, error);
}
