/* Kept content: one file for each version of a regular file, named after that version. */
#ifndef SANDBOX_UNDO_CONTENT_H
#define SANDBOX_UNDO_CONTENT_H

#include "sandbox/undo/file_state.h"
#include "sandbox/undo/store.h"

struct content_name {
    char text[96];
};

struct content_name content_name(const struct file_state *state);

/* What it counts for in the budget. */
int64_t content_cost(const struct file_state *state);

/* Is it there, and as it was? `out`, which may be NULL, gets the kept file's own state. */
bool content_exists(const struct store *store, const struct file_state *state,
                    struct file_state *out);

/* For reading, or -1. */
MUST_CHECK int content_open(const struct store *store, const struct file_state *state);

/* Both keep the file `name`, which has this state. They are atomic, and set errno. */
MUST_CHECK bool content_link(const struct store *store, int directory, const char *name,
                             const struct file_state *state);
MUST_CHECK bool content_copy(const struct store *store, int directory, const char *name,
                             const struct file_state *state);

/* Opens `name` only if it is this very regular file. It waits for a lease to end. */
MUST_CHECK int file_open_same(int directory, const char *name, const struct file_state *state,
                              int flags);

/* The first `size` bytes into an empty file, shared or with holes where that can be done. */
MUST_CHECK bool file_copy(int from, int to, int64_t size);

/* Do the two start with the same `size` bytes? */
bool file_starts_alike(int a, int b, int64_t size);

#endif
