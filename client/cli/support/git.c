#include "client/cli/support/git.h"

#include <errno.h>
#include <fcntl.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "client/cli/support/allocation.h"
#include "client/cli/support/output.h"

/* Returns the read end of the child's standard output. */
static FILE *spawn_git(const char *const *arguments, pid_t *child)
{
    posix_spawn_file_actions_t actions;
    int pipe_fds[2];

    if (pipe2(pipe_fds, O_CLOEXEC) != 0)
        die(EXIT_USAGE, "cannot run git: %s", strerror(errno));
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, pipe_fds[1], STDOUT_FILENO);
    int code = posix_spawnp(child, "git", &actions, nullptr, (char *const *)arguments, environ);
    posix_spawn_file_actions_destroy(&actions);
    close(pipe_fds[1]);
    if (code != 0)
        die(EXIT_USAGE, "cannot run git (%s); install it, or list the commits without --git",
            strerror(code));
    return check_allocation(fdopen(pipe_fds[0], "r"));
}

char *git_list_commits(const char *repository, const char *option, const char *revision)
{
    pid_t child;
    FILE *output = spawn_git(STRING_LIST("git", "-C", repository, "rev-list", option,
                                         "--end-of-options", revision, "--"),
                             &child);
    char *commits = nullptr;
    size_t capacity = 0;
    int status = 0;
    bool is_empty = getdelim(&commits, &capacity, '\0', output) < 0;

    fclose(output);
    if (waitpid(child, &status, 0) != child || status != 0)
        die(EXIT_USAGE, "git cannot list the commits of \"%s\" in %s; check the range and --repo",
            revision, repository);
    if (is_empty)
        die(EXIT_USAGE, "\"%s\" selects no commits in %s; write a range as OLDER..NEWER", revision,
            repository);
    return commits;
}
