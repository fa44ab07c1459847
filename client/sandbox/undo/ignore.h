/*
 * Would git ignore a file? The answer only ranks what is kept, so it is a close guess: from the
 * .gitignore files above it and its repository's info/exclude, each as it was when first needed.
 */
#ifndef SANDBOX_UNDO_IGNORE_H
#define SANDBOX_UNDO_IGNORE_H

#include "base/hash_set.h"
#include "sandbox/undo/store.h"

struct ignore_file {
    char *directory; /* without a final slash */
    struct buffer rules;
};

struct ignore {
    struct hash_set directories;
    struct ignore_file *files; /* a directory's comes after those of its ancestors */
    size_t file_count;
    size_t bytes;
};

bool ignore_matches(struct ignore *ignore, const struct store *store, const char *path);
void ignore_clear(struct ignore *ignore);

#endif
