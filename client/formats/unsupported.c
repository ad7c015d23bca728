/* Files that are recognized only to be rejected with conversion advice. This is a wrapper that
 * always fails, so that it applies to inputs and manifests alike. */
#include "client/formats/file_format.h"

constexpr size_t TEXT_PROBE_BYTES = 1024; /* A NUL in this prefix marks a file as binary. */

static bool has_signature_at(const struct file *file, size_t offset, struct slice signature)
{
    return file->contents.size >= offset + signature.size &&
           memcmp(file->contents.bytes + offset, signature.bytes, signature.size) == 0;
}

/* Returns a description and a remedy, or nullptr if the file may be UTF-8 text. No remedy converts
 * numbers to text, which would change float32 values. */
static const char *describe_unsupported(const struct file *file)
{
    static const char utf16[] = "UTF-16 text; save it as UTF-8 (\"CSV UTF-8\" in Excel)";
    static const char tar[] = "a tar archive; extract it first";
    static const char feather[] =
        "an Arrow or Feather file; convert it with pandas.read_feather(...).to_parquet(...)";
    const struct {
        size_t offset;
        struct slice signature;
        const char *description;
    } formats[] = {
        {0, FILE_SIGNATURE("\x80"),
         "a Python pickle, which is never loaded because it can execute code; load it in Python "
         "and write the values with numpy.save"},
        {0, FILE_SIGNATURE("ARROW1\0"), feather},
        {0, FILE_SIGNATURE("FEA1\0"), feather},
        {0, FILE_SIGNATURE("\xff\xff\xff\xff"),
         "an Arrow stream; convert it with polars.read_ipc_stream(...).write_parquet(...)"},
        {0, FILE_SIGNATURE("\x89HDF"), "an HDF5 file; write the dataset with numpy.save"},
        {0, FILE_SIGNATURE("\xd0\xcf\x11\xe0"),
         "an Excel 97 workbook; convert it with pandas.read_excel(...).to_parquet(...)"},
        {0, FILE_SIGNATURE("\xfd\x37zXZ\0"),
         "compressed with xz; decompress it, or pipe it through xzcat and read -"},
        {4, FILE_SIGNATURE("1AY&SY"),
         "compressed with bzip2; decompress it, or pipe it through bzcat and read -"},
        {0, FILE_SIGNATURE("\x04\x22\x4d\x18"),
         "compressed with LZ4; decompress it, or pipe it through lz4cat and read -"},
        {257, FILE_SIGNATURE("ustar\0"), tar},
        {257, FILE_SIGNATURE("ustar  \0"), tar},
        {0, FILE_SIGNATURE("version https://git-lfs"),
         "a Git LFS pointer, not the data; run `git lfs pull`"},
        {0, FILE_SIGNATURE("\xff\xfe"), utf16},
        {0, FILE_SIGNATURE("\xfe\xff"), utf16},
    };

    if (file->contents.size == 0)
        return "empty";
    for (size_t i = 0; i < COUNT_OF(formats); i++)
        if (has_signature_at(file, formats[i].offset, formats[i].signature))
            return formats[i].description;
    if (memchr(file->contents.bytes, '\0',
               slice_truncate_utf8(file->contents, TEXT_PROBE_BYTES).size))
        return "neither UTF-8 text nor a supported binary format; save it as CSV, or with "
               "numpy.save";
    return nullptr;
}

static bool detect_unsupported(const struct file *file)
{
    return describe_unsupported(file) != nullptr;
}

static bool reject_file(struct file *file, msgpack_zone *, struct error *error)
{
    return fail(error, ERROR_BAD_REQUEST, "the file is %s", describe_unsupported(file));
}

const struct file_format unsupported_format = {
    .name = "unsupported",
    .detect = detect_unsupported,
    .unwrap = reject_file,
};
