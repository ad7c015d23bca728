/* Any manifest yields an error or complete MessagePack maps, with non-decreasing line numbers. */
#include "client/formats/manifest/manifest.h"
#include "schema/frame.h"
#include "tests/unit/formats_temporary_file.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct slice contents = {(const char *)data, size};
    struct manifest_row row;
    struct error error;
    struct frame frame;
    size_t previous_line = 1, consumed_size;

    /* Without a slash, no row can reference a file outside the temporary directory. */
    if (memchr(data, '/', size) || memmem(data, size, "\\u", 2))
        return -1;
    struct manifest *manifest =
        manifest_open(write_temporary_file(contents),
                      &(struct manifest_options){.trust_by_default = true}, &error);
    while (manifest && manifest_read_row(manifest, &row, &error) && row.map.bytes) {
        frame_init(&frame, (struct frame_limits){UINT32_MAX, UINT32_MAX, 0});
        enum frame_event event = frame_scan(&frame, row.map.bytes, row.map.size, &consumed_size);
        assert(event == FRAME_TOO_DEEP ||
               (event == FRAME_COMPLETE && consumed_size == row.map.size));
        assert(row.line >= previous_line && row.progress <= 1);
        previous_line = row.line;
    }
    manifest_close(manifest);
    return 0;
}
