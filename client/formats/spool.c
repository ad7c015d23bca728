#include "client/formats/spool.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <sys/mman.h>
#include <unistd.h>

constexpr size_t MEMORY_BYTES_MAX = 16 << 20;

/* The default is not /tmp, which is often a tmpfs. */
static const char *get_temporary_directory(void)
{
    const char *directory = getenv("TMPDIR");

    return directory && *directory ? directory : "/var/tmp";
}

static bool spill_to_file(struct spool *spool)
{
    char path[PATH_MAX];

    snprintf(path, sizeof path, "%s/pairscore-XXXXXX", get_temporary_directory());
    int descriptor = mkostemp(path, O_CLOEXEC);
    if (descriptor < 0)
        return false;
    unlink(path);
    if (!(spool->file = fdopen(descriptor, "w+"))) {
        close(descriptor);
        return false;
    }
    if (spool->size && fwrite(spool->memory.data, spool->size, 1, spool->file) != 1)
        return false;
    free(msgpack_sbuffer_release(&spool->memory));
    return true;
}

void spool_write(struct spool *spool, const void *bytes, size_t size)
{
    bool ok;

    if (spool->error_number || size == 0)
        return;
    if (spool->size + size <= MEMORY_BYTES_MAX)
        ok = msgpack_sbuffer_write(&spool->memory, bytes, size) == 0;
    else
        ok = (spool->file || spill_to_file(spool)) && fwrite(bytes, size, 1, spool->file) == 1;
    if (!ok)
        spool->error_number = errno;
    spool->size += size;
}

static bool transfer_to_zone(struct spool *spool, msgpack_zone *zone, struct slice *bytes,
                             struct error *error)
{
    static const max_align_t empty; /* A null pointer would mean an absent slice. */

    if (!spool->error_number && spool->file && fflush(spool->file) != 0)
        spool->error_number = errno;
    if (spool->error_number)
        return fail(error, ERROR_BAD_REQUEST,
                    "cannot write a temporary file in %s: %s; set TMPDIR to a writable directory "
                    "with enough free space",
                    get_temporary_directory(), strerror(spool->error_number));
    if (spool->file)
        return zone_map_file(zone, fileno(spool->file), spool->size, bytes, error);
    if (!msgpack_zone_push_finalizer(zone, free, spool->memory.data))
        return fail_out_of_memory(error);
    const char *data = msgpack_sbuffer_release(&spool->memory);
    *bytes = (struct slice){spool->size ? data : (const char *)&empty, spool->size};
    return true;
}

bool spool_finish(struct spool *spool, msgpack_zone *zone, struct slice *bytes, struct error *error)
{
    bool ok = transfer_to_zone(spool, zone, bytes, error);

    spool_discard(spool);
    return ok;
}

void spool_discard(struct spool *spool)
{
    msgpack_sbuffer_destroy(&spool->memory);
    if (spool->file)
        fclose(spool->file);
    *spool = (struct spool){};
}

static void unmap_file(void *context)
{
    const struct slice *mapping = context;

    if (mapping->bytes)
        munmap((void *)mapping->bytes, mapping->size);
}

bool zone_map_file(msgpack_zone *zone, int descriptor, size_t size, struct slice *bytes,
                   struct error *error)
{
    struct slice *mapping = zone_allocate(zone, 1, sizeof *mapping);

    if (!mapping || !msgpack_zone_push_finalizer(zone, unmap_file, mapping))
        return fail_out_of_memory(error);
    void *address = mmap(nullptr, size, PROT_READ, MAP_PRIVATE, descriptor, 0);
    *bytes = *mapping = (struct slice){address == MAP_FAILED ? nullptr : address, size};
    return bytes->bytes ||
           fail(error, ERROR_BAD_REQUEST, "cannot map %zu bytes: %s", size, strerror(errno));
}
