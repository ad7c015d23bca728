/* The UTF-8 byte order mark, as a wrapper around any text format. */
#include "client/formats/file_format.h"

#define BYTE_ORDER_MARK FILE_SIGNATURE("\xef\xbb\xbf")

static bool detect_byte_order_mark(const struct file *file)
{
    return file_has_signature(file, BYTE_ORDER_MARK);
}

static bool remove_byte_order_mark(struct file *file, msgpack_zone *, struct error *)
{
    file->contents.bytes += BYTE_ORDER_MARK.size;
    file->contents.size -= BYTE_ORDER_MARK.size;
    return true;
}

const struct file_format byte_order_mark_format = {
    .name = "UTF-8 with a byte order mark",
    .detect = detect_byte_order_mark,
    .unwrap = remove_byte_order_mark,
};
