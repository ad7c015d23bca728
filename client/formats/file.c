#include "client/formats/file.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "client/formats/spool.h"

static bool read_stream(int descriptor, msgpack_zone *zone, struct slice *contents,
                        struct error *error)
{
    struct spool spool = {};
    char block[SPOOL_BLOCK_BYTES];
    ssize_t size;

    while ((size = TEMP_FAILURE_RETRY(read(descriptor, block, sizeof block))) > 0 &&
           !spool.error_number)
        spool_write(&spool, block, (size_t)size);
    if (size >= 0)
        return spool_finish(&spool, zone, contents, error);
    error_set(error, ERROR_BAD_REQUEST, "%s", strerror(errno));
    spool_discard(&spool);
    return false;
}

static bool load_descriptor(int descriptor, struct file *file, msgpack_zone *zone,
                            struct error *error)
{
    struct stat status;

    if (fstat(descriptor, &status) != 0)
        return fail(error, ERROR_BAD_REQUEST, "%s", strerror(errno));
    file->is_stored_verbatim = S_ISREG(status.st_mode);
    if (S_ISREG(status.st_mode) && (size_t)status.st_size > SPOOL_BLOCK_BYTES)
        return zone_map_file(zone, descriptor, (size_t)status.st_size, &file->contents, error);
    if (S_ISREG(status.st_mode) || S_ISFIFO(status.st_mode))
        return read_stream(descriptor, zone, &file->contents, error);
    file->is_directory = S_ISDIR(status.st_mode);
    return file->is_directory ||
           fail(error, ERROR_BAD_REQUEST, "expected a regular file or a pipe, got a device");
}

bool file_load(struct file *file, msgpack_zone *zone, struct error *error)
{
    if (strcmp(file->path, "-") == 0)
        return read_stream(STDIN_FILENO, zone, &file->contents, error);

    int descriptor = open(file->path, O_RDONLY | O_CLOEXEC);
    if (descriptor < 0)
        return fail(error, ERROR_BAD_REQUEST, "%s", strerror(errno));
    bool ok = load_descriptor(descriptor, file, zone, error);
    close(descriptor);
    return ok;
}

bool file_has_signature(const struct file *file, struct slice signature)
{
    return file->contents.size >= signature.size &&
           memcmp(file->contents.bytes, signature.bytes, signature.size) == 0;
}

const char *file_get_display_name(const char *path)
{
    return strcmp(path, "-") == 0 ? "standard input" : path;
}
