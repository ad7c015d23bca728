/* Zstandard, as a wrapper around any format. The frames of a concatenated file are joined. */
#include <zstd.h>

#include "client/formats/decompression_limit.h"
#include "client/formats/file_format.h"
#include "client/formats/spool.h"

/* pzstd starts a file with a skippable frame. */
static bool detect_zstd(const struct file *file)
{
    uint32_t magic = 0;

    if (file->contents.size >= sizeof magic)
        memcpy(&magic, file->contents.bytes, sizeof magic);
    return magic == ZSTD_MAGICNUMBER ||
           (magic & ZSTD_MAGIC_SKIPPABLE_MASK) == ZSTD_MAGIC_SKIPPABLE_START;
}

static bool decompress_frames(ZSTD_DCtx *context, struct slice contents, struct spool *spool,
                              struct error *error)
{
    ZSTD_inBuffer input = {contents.bytes, contents.size, 0};
    char block[SPOOL_BLOCK_BYTES];

    while (!spool->error_number) {
        ZSTD_outBuffer output = {block, sizeof block, 0};
        size_t pending_size = ZSTD_decompressStream(context, &output, &input);
        if (ZSTD_isError(pending_size))
            return fail(error, ERROR_BAD_REQUEST,
                        "cannot decompress the zstd stream (%s); copy the file again, or "
                        "decompress it with zstd -d",
                        ZSTD_getErrorName(pending_size));
        if (!check_decompressed_size(spool->size + output.pos, error))
            return false;
        spool_write(spool, block, output.pos);
        if (input.pos == input.size && pending_size == 0)
            break;
        if (input.pos == input.size && output.pos < output.size)
            return fail(error, ERROR_BAD_REQUEST,
                        "the zstd stream is truncated; copy the file again");
    }
    return true;
}

static bool decompress_zstd(struct file *file, msgpack_zone *zone, struct error *error)
{
    ZSTD_DCtx *context = ZSTD_createDCtx();
    struct spool spool = {};

    if (!context)
        return fail_out_of_memory(error);
    bool ok = decompress_frames(context, file->contents, &spool, error) &&
              spool_finish(&spool, zone, &file->contents, error);
    spool_discard(&spool);
    ZSTD_freeDCtx(context);
    return ok;
}

const struct file_format zstd_format = {
    .name = "zstd",
    .detect = detect_zstd,
    .unwrap = decompress_zstd,
};
