/* Finding repositories as git does. Nothing here runs git, or blocks on a file that is a pipe. */
#ifndef GIT_REPOSITORY_H
#define GIT_REPOSITORY_H

#include "base/buffer.h"

#include <limits.h>

/* Real paths. */
struct git_repository {
    char git_directory[PATH_MAX];    /* holds HEAD */
    char common_directory[PATH_MAX]; /* holds config, objects and hooks */
    char work_tree[PATH_MAX];        /* "" for a bare one */
    bool has_worktree_config;        /* git reads config.worktree in git_directory */
    size_t object_name_size;         /* in bytes */
};

/*
 * Would git take this very directory for a git directory, whatever its name? It errs towards yes:
 * modes are not looked at, and a commondir file that cannot be followed counts.
 */
bool git_is_git_directory(const char *directory);

/* The repository of `directory` itself: by its .git directory, link or file, or else as a bare one.
 */
MUST_CHECK bool git_repository_at(const char *directory, struct git_repository *out);

/* The nearest one at or above `directory`. */
MUST_CHECK bool git_repository_find(const char *directory, struct git_repository *out);

/*
 * The real path that a one-line file of git's points to, after `prefix`: "gitdir: " in .git, or ""
 * in commondir and gitdir. A relative one starts at `directory`.
 */
MUST_CHECK bool git_pointer_follow(const char *directory, const char *name, const char *prefix,
                                   char out[PATH_MAX]);

/*
 * Does the repository agree that `directory`, a real path, is its work tree? Whoever can write a
 * directory can make its .git lead anywhere, but cannot make another repository point back.
 */
bool git_repository_owns(const struct git_repository *repository, const char *directory);

#endif
