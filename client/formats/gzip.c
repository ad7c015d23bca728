/* gzip, as a wrapper around any format. The members of a concatenated file are joined. */
#define ZLIB_CONST
#include <limits.h>
#include <sys/param.h>
#include <zlib.h>

#include "client/formats/decompression_limit.h"
#include "client/formats/file_format.h"
#include "client/formats/spool.h"

constexpr int GZIP_WINDOW_BITS = MAX_WBITS + 16; /* Adding 16 selects the gzip header. */

static bool detect_gzip(const struct file *file)
{
    return file_has_signature(file, FILE_SIGNATURE("\x1f\x8b"));
}

static bool inflate_members(z_stream *stream, struct slice input, struct spool *spool,
                            struct error *error)
{
    const Bytef *end = (const Bytef *)input.bytes + input.size;
    Bytef block[SPOOL_BLOCK_BYTES];

    stream->next_in = (const Bytef *)input.bytes;
    while (!spool->error_number) {
        stream->avail_in = (uInt)MIN((size_t)(end - stream->next_in), UINT_MAX);
        stream->next_out = block;
        stream->avail_out = sizeof block;
        int status = inflate(stream, Z_NO_FLUSH);
        if (status == Z_BUF_ERROR)
            return fail(error, ERROR_BAD_REQUEST,
                        "the gzip stream is truncated; copy the file again");
        if (status != Z_OK && status != Z_STREAM_END)
            return fail(error, ERROR_BAD_REQUEST,
                        "the gzip stream is corrupt (%s); copy the file again",
                        stream->msg ? stream->msg : zError(status));
        size_t size = sizeof block - stream->avail_out;
        if (!check_decompressed_size(spool->size + size, error))
            return false;
        spool_write(spool, block, size);
        if (status == Z_STREAM_END && stream->next_in == end)
            break;
        if (status == Z_STREAM_END)
            inflateReset(stream);
    }
    return true;
}

static bool decompress_gzip(struct file *file, msgpack_zone *zone, struct error *error)
{
    z_stream stream = {};
    struct spool spool = {};

    if (inflateInit2(&stream, GZIP_WINDOW_BITS) != Z_OK)
        return fail_out_of_memory(error);
    bool ok = inflate_members(&stream, file->contents, &spool, error) &&
              spool_finish(&spool, zone, &file->contents, error);
    spool_discard(&spool);
    inflateEnd(&stream);
    return ok;
}

const struct file_format gzip_format = {
    .name = "gzip",
    .detect = detect_gzip,
    .unwrap = decompress_gzip,
};
