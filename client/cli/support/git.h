/* git.h: lists the commits of a repository by running `git rev-list`. Any failure exits. */
#ifndef CLIENT_CLI_SUPPORT_GIT_H
#define CLIENT_CLI_SUPPORT_GIT_H

/* Returns the full hashes that `revision` selects, each followed by a newline. `option` is one
 * option of rev-list. The caller frees the result. */
[[nodiscard]] char *git_list_commits(const char *repository, const char *option,
                                     const char *revision);

#endif
