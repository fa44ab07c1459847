/* Ignore lists, and the patterns that they share with attributes. */
#ifndef GIT_IGNORE_H
#define GIT_IGNORE_H

#include "git/repository.h"

enum git_ignored {
    GIT_NOT_LISTED,
    GIT_IGNORED,
    GIT_UNIGNORED /* by a line with "!" */
};

/*
 * What the repository's own lists say of `name`, which is relative to its work tree. They rank
 * above core.excludesFile, which is not read. A list that cannot be read says nothing.
 */
enum git_ignored git_ignore_test(const struct git_repository *repository, const char *name,
                                 bool is_directory);

/* Adds a pattern for `name` alone. Its white space matches any, since a line cannot hold all. */
void git_pattern_add(struct buffer *out, const char *name);

#endif
