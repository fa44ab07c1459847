/* The ignore lists that ripgrep applies on its way down a tree. */
#ifndef ADAPTERS_HOOK_IGNORED_H
#define ADAPTERS_HOOK_IGNORED_H

#include "base/buffer.h"

/* Those of one directory. */
struct ignore_lists {
    const struct ignore_lists *above; /* NULL at the top, and at the root of a repository */
    size_t directory_len;
    bool is_in_repository;
    struct buffer lines;
};

/* `directory` is a real path, with "" for the root. A list that cannot be read says nothing. */
void ignore_lists_read(const struct ignore_lists *above, const char *directory,
                       struct ignore_lists *out);
void ignore_lists_clear(struct ignore_lists *lists);

/* For the real path of a directory in the one that `lists` is of. */
bool ignore_lists_match(const struct ignore_lists *lists, const char *path);

#endif
