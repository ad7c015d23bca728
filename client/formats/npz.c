/* NumPy's .npz format: a zip archive of .npy files, selected by name. */
#include <zip.h>

#include "client/formats/decompression_limit.h"
#include "client/formats/file_format.h"
#include "client/formats/input.h"
#include "client/formats/names.h"
#include "client/formats/npy.h"
#include "client/formats/spool.h"

/* A local file header, or the end record of an empty archive. */
static bool detect_zip(const struct file *file)
{
    return file_has_signature(file, FILE_SIGNATURE("PK\3\4")) ||
           file_has_signature(file, FILE_SIGNATURE("PK\5\6"));
}

/* Returns the little-endian integer of `size` bytes at `offset`, or UINT64_MAX if out of bounds. */
static uint64_t read_integer(struct slice contents, uint64_t offset, size_t size)
{
    uint64_t value = 0;

    if (offset > contents.size || size > contents.size - offset)
        return UINT64_MAX;
    memcpy(&value, contents.bytes + offset, size);
    return value;
}

/* Of several archives in one file, NumPy reads the last and libzip may read the first. A file has
 * one archive if its last central directory is at its declared offset and starts with the member
 * at offset 0. The field offsets are from sections 4.3.12 to 4.3.16 of PKWARE's APPNOTE.TXT. */
static bool has_several_archives(struct slice contents)
{
    constexpr uint32_t END_SIGNATURE = 0x0605'4b50;
    constexpr uint32_t ZIP64_END_SIGNATURE = 0x0606'4b50;
    constexpr size_t END_BYTES = 22;
    constexpr size_t ZIP64_END_AND_LOCATOR_BYTES = 76;
    uint64_t end = contents.size - END_BYTES;

    for (; read_integer(contents, end, 4) != END_SIGNATURE; end--)
        if (end == 0 || contents.size - end > END_BYTES + UINT16_MAX)
            return false; /* libzip reports the missing end record. */
    uint64_t size = read_integer(contents, end + 12, 4),
             offset = read_integer(contents, end + 16, 4);
    if (read_integer(contents, end - ZIP64_END_AND_LOCATOR_BYTES, 4) == ZIP64_END_SIGNATURE) {
        end -= ZIP64_END_AND_LOCATOR_BYTES;
        size = read_integer(contents, end + 40, 8);
        offset = read_integer(contents, end + 48, 8);
    }
    return offset + size != end || (size > 0 && read_integer(contents, offset + 42, 4) != 0);
}

static bool list_arrays(zip_t *zip, msgpack_zone *zone, struct name_list *arrays,
                        struct error *error)
{
    if (zip_name_locate(zip, "data.pkl", ZIP_FL_NODIR) >= 0)
        return fail(error, ERROR_BAD_REQUEST,
                    "the file is a PyTorch pickle, which is never loaded because it can execute "
                    "code; save the tensors with safetensors.torch.save_file or numpy.save");
    if (zip_name_locate(zip, "xl/workbook.xml", 0) >= 0)
        return fail(error, ERROR_BAD_REQUEST,
                    "the file is an Excel workbook (xlsx); convert it with "
                    "pandas.read_excel(...).to_parquet(...)");
    if (!name_list_init(arrays, "array", (size_t)zip_get_num_entries(zip, 0), zone, error))
        return false;
    for (size_t i = 0; i < arrays->count; i++) {
        const char *name = zip_get_name(zip, i, 0);
        const char *suffix = name ? strrchr(name, '.') : nullptr;
        if (!suffix || strcmp(suffix, ".npy") != 0)
            return fail(error, ERROR_BAD_REQUEST,
                        "zip member \"%.*s\" is not a .npy file; extract the archive first",
                        SLICE_ARGS(slice_from_string(name)));
        arrays->names[i] = (struct slice){name, (size_t)(suffix - name)};
    }
    return true;
}

/* The first block has the .npy header, which is checked before the rest is inflated. */
static bool spool_member(zip_file_t *member, size_t declared_size, struct spool *spool,
                         msgpack_zone *zone, struct error *error)
{
    char block[SPOOL_BLOCK_BYTES];
    zip_int64_t size;

    /* libzip checks the CRC only in the read that reaches end of file. */
    while ((size = zip_fread(member, block, sizeof block)) > 0 && !spool->error_number) {
        if (spool->size + (size_t)size > declared_size)
            return fail(error, ERROR_BAD_REQUEST,
                        "the zip member exceeds its declared size of %s bytes; save the file again",
                        format_count(declared_size).text);
        if (spool->size == 0 &&
            !npy_check_header((struct slice){block, (size_t)size}, declared_size, zone, error))
            return false;
        spool_write(spool, block, (size_t)size);
    }
    return size >= 0 ||
           fail(error, ERROR_BAD_REQUEST, "the zip member is corrupt (%s); copy the file again",
                zip_file_strerror(member));
}

static bool extract_member(zip_t *zip, size_t index, msgpack_zone *zone, struct slice *contents,
                           struct error *error)
{
    zip_stat_t status;
    zip_file_t *member =
        zip_stat_index(zip, index, 0, &status) == 0 ? zip_fopen_index(zip, index, 0) : nullptr;
    struct spool spool = {};

    if (!member)
        return fail(error, ERROR_BAD_REQUEST, "cannot extract the zip member: %s",
                    zip_strerror(zip));
    bool ok = (status.comp_method == ZIP_CM_STORE || check_decompressed_size(status.size, error)) &&
              spool_member(member, status.size, &spool, zone, error) &&
              spool_finish(&spool, zone, contents, error);
    spool_discard(&spool);
    zip_fclose(member);
    return ok;
}

static void close_archive(void *zip)
{
    zip_discard(zip);
}

static bool open_archive(struct input_file *file, const struct slice *, size_t, msgpack_zone *zone,
                         struct error *error)
{
    struct slice contents = file->file.contents;
    zip_error_t cause;

    if (has_several_archives(contents))
        return fail(error, ERROR_BAD_REQUEST,
                    "the file contains several zip archives, of which NumPy reads only the last; "
                    "save all arrays with one call of numpy.savez");
    zip_error_init(&cause);
    zip_source_t *source = zip_source_buffer_create(contents.bytes, contents.size, 0, &cause);
    zip_t *zip = source ? zip_open_from_source(source, ZIP_RDONLY, &cause) : nullptr;
    if (!zip) {
        error_set(error, ERROR_BAD_REQUEST,
                  "the zip archive is corrupt or truncated (%s); copy the file again",
                  zip_error_strerror(&cause));
        zip_source_free(source);
    }
    zip_error_fini(&cause);
    if (!zip)
        return false;
    if (!msgpack_zone_push_finalizer(zone, close_archive, zip)) {
        zip_discard(zip);
        return fail_out_of_memory(error);
    }
    file->state = zip;
    return list_arrays(zip, zone, &file->columns, error);
}

static bool read_inputs(const struct input_file *file, struct input *const *inputs,
                        size_t input_count, msgpack_zone *zone, struct error *error)
{
    for (size_t i = 0; i < input_count; i++) {
        size_t index = inputs[i]->columns[0];
        struct slice contents;
        if (!extract_member(file->state, index, zone, &contents, error) ||
            !npy_parse(contents, zone, &inputs[i]->array, error)) {
            error_prefix(error, "array \"%.*s\"", SLICE_ARGS(file->columns.names[index]));
            return false;
        }
    }
    return true;
}

const struct file_format npz_format = {
    .name = ".npz",
    .detect = detect_zip,
    .open = open_archive,
    .read = read_inputs,
};
