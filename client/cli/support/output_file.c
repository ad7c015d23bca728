#include "client/cli/support/output_file.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "client/cli/support/allocation.h"
#include "client/cli/support/output.h"
#include "schema/slice.h"

static const char *destination_path;
static char temporary_path[PATH_MAX];
static bool is_overwriting;

static void remove_temporary_file(void)
{
    unlink(temporary_path);
}

static void on_termination_signal(int signal_number)
{
    remove_temporary_file();
    signal(signal_number, SIG_DFL);
    raise(signal_number);
}

static bool has_signature(const char *path, const char *signature)
{
    FILE *file = fopen(path, "re");

    if (!file)
        return false;
    size_t size = strlen(signature);
    char *prefix = check_allocation(malloc(size));
    bool is_match = fread(prefix, 1, size, file) == size && memcmp(prefix, signature, size) == 0;

    free(prefix);
    fclose(file);
    return is_match;
}

/* Signals are blocked from before the file exists until the handlers that remove it are set. */
static int create_temporary_file(void)
{
    static const int termination_signals[] = {SIGHUP, SIGINT, SIGTERM};
    sigset_t all_signals, previous_mask;

    snprintf(temporary_path, sizeof temporary_path, "%s.XXXXXX", destination_path);
    sigfillset(&all_signals);
    sigprocmask(SIG_BLOCK, &all_signals, &previous_mask);
    int fd = mkostemp(temporary_path, O_CLOEXEC);
    if (fd < 0)
        die(EXIT_USAGE, "cannot create %s: %m", destination_path);
    atexit(remove_temporary_file);
    for (size_t i = 0; i < COUNT_OF(termination_signals); i++)
        if (signal(termination_signals[i], on_termination_signal) == SIG_IGN)
            signal(termination_signals[i], SIG_IGN);
    sigprocmask(SIG_SETMASK, &previous_mask, nullptr);
    return fd;
}

FILE *output_file_open(const char *path, mode_t mode, const char *overwrite_signature)
{
    struct stat existing;
    mode_t creation_mask = umask(0);

    umask(creation_mask);
    if (strcmp(path, "-") == 0)
        die(EXIT_USAGE, "this command cannot write to standard output (\"-\"); specify a file");
    destination_path = path;
    is_overwriting = lstat(path, &existing) == 0;
    if (is_overwriting && !(overwrite_signature && S_ISREG(existing.st_mode) &&
                            has_signature(path, overwrite_signature)))
        die(EXIT_USAGE, "%s already exists; remove it or specify another path", path);
    int fd = create_temporary_file();
    fchmod(fd, mode & ~creation_mask);
    return check_allocation(fdopen(fd, "w"));
}

[[nodiscard]] static bool rename_to_destination(void)
{
    if (renameat2(AT_FDCWD, temporary_path, AT_FDCWD, destination_path,
                  is_overwriting ? 0 : RENAME_NOREPLACE) == 0)
        return true;
    /* NFS does not support RENAME_NOREPLACE, but link() also fails on an existing file. */
    return errno == EINVAL && link(temporary_path, destination_path) == 0;
}

[[nodiscard]] static bool sync_parent_directory(void)
{
    char *path_copy = check_allocation(strdup(destination_path));
    int fd = open(dirname(path_copy), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    bool is_synced = fd >= 0 && fsync(fd) == 0;

    if (fd >= 0)
        close(fd);
    free(path_copy);
    return is_synced;
}

void output_file_commit(FILE *file)
{
    if (fflush(file) != 0 || ferror(file) || fsync(fileno(file)) != 0 || fclose(file) != 0 ||
        !rename_to_destination() || !sync_parent_directory())
        die(EXIT_FAULT, "cannot write %s: %m", destination_path);
}
