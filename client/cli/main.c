/* The entry point of `pairscore`. commands/ has one file per command or family of commands, and
 * support/ has the code that they share. */
#include <fcntl.h>
#include <locale.h>
#include <stdlib.h>
#include <unistd.h>

#include "client/cli/arguments.h"
#include "client/cli/help.h"
#include "client/cli/support/output.h"
#include "client/cli/support/table_options.h"
#include "client/lib/pairscore.h"

static enum exit_status dispatch_command(struct invocation *invocation)
{
    bool is_help_requested = has_option(invocation, "help");
    FILE *help_stream = is_help_requested ? stdout : stderr;

    if (invocation->command && !is_help_requested) {
        configure_table_options(invocation);
        return invocation->command->run(invocation);
    }
    if (invocation->command) {
        help_print_command(invocation->command);
    } else if (invocation->operands[0]) {
        help_print_group(help_stream, invocation->operands[0]);
    } else if (has_option(invocation, "version")) {
        print_line("pairscore %s", pairscore_version());
        return EXIT_OK;
    } else {
        help_print_overview(help_stream);
    }
    return is_help_requested ? EXIT_OK : EXIT_USAGE;
}

/* Otherwise a socket or an output file could get descriptor 1 or 2 and receive printed text. */
static void reserve_standard_descriptors(void)
{
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        if (fcntl(fd, F_GETFD) < 0 && open("/dev/null", O_RDONLY) != fd)
            exit(EXIT_FAULT);
}

static struct invocation process_invocation;

/* Closing the client checkpoints a local ledger. It is also an exit handler, because a refusal
 * appends an entry and then ends in exit(). */
static void close_client(void)
{
    pairscore_close(process_invocation.client);
    process_invocation.client = nullptr;
}

int main(int argc, char **argv)
{
    atexit(close_client);
    reserve_standard_descriptors();
    setlocale(LC_CTYPE, "C.UTF-8");
    parse_arguments(&process_invocation, argc, argv);
    enum exit_status status = dispatch_command(&process_invocation);
    progress_clear();
    close_client();
    if (fflush(stdout) != 0 || ferror(stdout))
        die(EXIT_FAULT, "cannot write to standard output: %m");
    return (int)status;
}
