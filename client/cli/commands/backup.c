/* `backup`: copies a snapshot of the ledger to a new file. */
#include "client/cli/support/backup_download.h"
#include "client/cli/support/member.h"
#include "client/cli/support/output.h"
#include "client/cli/support/quantity.h"
#include "client/cli/support/remote.h"

static void print_backup(struct invocation *invocation, const struct pairscore_value *snapshot)
{
    print_line("Wrote %s: %s entries in %s.", invocation->operands[0],
               member_format_count(snapshot, "entries").text,
               format_byte_size(member_get_integer(snapshot, "bytes")).text);
    print_line("head  %s", member_get_string(snapshot, "head"));
}

static enum exit_status run_backup(struct invocation *invocation)
{
    print_result(invocation, download_backup(invocation, invocation->operands[0]), print_backup);
    return EXIT_OK;
}

const struct command backup_command = {
    .name = "backup",
    .synopsis = "FILE",
    .operands_min = 1,
    .operands_max = 1,
    .summary = "Copy the ledger to a new file, while it is in use",
    .description = "The copy is a complete ledger: `pairscore --ledger FILE verify` checks it.\n",
    .method = &methods[METHOD_INDEX_backup],
    .run = run_backup,
};
