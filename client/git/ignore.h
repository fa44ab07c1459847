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

/* False if the list is empty or cannot be read. Git follows no link to one in the work tree. */
bool git_ignore_read(const char *directory, const char *file, struct buffer *out);

/* What the last matching line of `list` says of `name`, which is relative to its directory. */
enum git_ignored git_ignore_match(const char *list, const char *name, bool is_directory);

/* Adds a pattern for `name` alone. Its white space matches any, since a line cannot hold all. */
void git_pattern_add(struct buffer *out, const char *name);

#endif
