/* What the two parts of --toolchain git share. */
#ifndef CLI_COMMON_TOOLCHAIN_GIT_H
#define CLI_COMMON_TOOLCHAIN_GIT_H

#include "cli/common/toolchain_parts.h"
#include "git/repository.h"

/* Does an entry so far give this access to the real `path`? */
bool toolchain_git_has(const struct toolchain_output *to, enum kind kind, const char *path);

/* Is the real `directory` the user's home, or above it? */
bool toolchain_git_holds_home(const char *directory);

/* The system's and the user's settings, what they name, and git's variables. */
MUST_CHECK remit_status toolchain_git_add_user(const struct toolchain_output *to);

/* Warns of what a repository's own settings and hooks name outside the entries. It adds nothing. */
MUST_CHECK remit_status toolchain_git_review(const struct toolchain_output *to,
                                             const struct git_repository *repository);

#endif
