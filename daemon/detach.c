#include "daemon/detach.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "daemon/base/log.h"
#include "daemon/options.h"

static int ready_pipe[2];

void close_inherited_descriptors(void)
{
    closefrom(STDERR_FILENO + 1);
}

[[noreturn]] static void exit_with_child(pid_t child)
{
    char byte;
    int status = 0;

    close(ready_pipe[1]);
    if (read(ready_pipe[0], &byte, 1) == 1)
        _exit(EXIT_SUCCESS);
    bool exited = waitpid(child, &status, 0) == child && WIFEXITED(status);
    _exit(exited ? WEXITSTATUS(status) : EXIT_RUNTIME_ERROR);
}

bool detach_begin(struct error *error)
{
    pid_t child = pipe2(ready_pipe, O_CLOEXEC) == 0 ? fork() : -1;
    sigset_t empty_set;

    if (child < 0)
        return fail(error, ERROR_INTERNAL, "cannot start a daemon: %s", strerror(errno));
    if (child > 0)
        exit_with_child(child);
    close(ready_pipe[0]);
    setsid();
    sigemptyset(&empty_set);
    sigprocmask(SIG_SETMASK, &empty_set, nullptr);
    log_enable_syslog();
    return true;
}

void detach_finish(void)
{
    int null_fd = open("/dev/null", O_RDWR);

    fflush(stdout);
    if (null_fd >= 0) {
        for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
            dup2(null_fd, fd);
        close(null_fd);
    }
    if (chdir("/") != 0 || write(ready_pipe[1], "", 1) != 1)
        log_event("cannot detach cleanly: %s", strerror(errno));
    close(ready_pipe[1]);
}
