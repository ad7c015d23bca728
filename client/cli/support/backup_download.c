#include "client/cli/support/backup_download.h"

#include <inttypes.h>

#include "client/cli/support/member.h"
#include "client/cli/support/output.h"
#include "client/cli/support/output_file.h"
#include "client/cli/support/remote.h"

struct pairscore_value *download_backup(struct invocation *invocation, const char *path)
{
    FILE *file = output_file_open(path, 0600, nullptr);
    struct pairscore_value *snapshot = call_method(invocation, pairscore_request("backup"));
    int64_t total_bytes = member_get_integer(snapshot, "bytes"), offset = 0;
    size_t chunk_bytes;

    do {
        struct pairscore_request *request = pairscore_request("backup.read");
        pairscore_put_integer(request, "offset", offset);
        struct pairscore_value *chunk = call_method(invocation, request);
        const void *data = pairscore_bytes(pairscore_get(chunk, "data"), &chunk_bytes);
        if (chunk_bytes > 0 && fwrite(data, 1, chunk_bytes, file) != chunk_bytes)
            die(EXIT_FAULT, "cannot write %s: %m", path);
        pairscore_free(chunk);
        offset += (int64_t)chunk_bytes;
        progress_show("Copying", (double)offset / (double)total_bytes, (size_t)offset >> 20, "MiB");
    } while (chunk_bytes > 0);
    if (offset != total_bytes)
        die(EXIT_FAULT, "the snapshot ended at byte %" PRId64 " of %" PRId64 "; retry the backup",
            offset, total_bytes);
    output_file_commit(file);
    return snapshot;
}
