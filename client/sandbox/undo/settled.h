/*
 * The files that earlier sandboxes of the task left, each as a hash of its path and state. What was
 * there first is kept already, so they need no copy. Losing this list costs only such copies.
 */
#ifndef SANDBOX_UNDO_SETTLED_H
#define SANDBOX_UNDO_SETTLED_H

#include "base/hash_set.h"
#include "sandbox/undo/file_state.h"
#include "sandbox/undo/store.h"

struct settled {
    size_t lookups;
    uint64_t *mapped;
    size_t count;
    struct hash_set index;
};

bool settled_has(struct settled *settled, const struct store *store, uint64_t path_hash,
                 const struct file_state *state);

/* Adds a file to `pending`, which settled_flush() appends to the list and empties. */
void settled_add(const struct store *store, uint64_t path_hash, const struct file_state *state,
                 struct buffer *pending);
void settled_flush(const struct store *store, struct buffer *pending);

void settled_clear(struct settled *settled);

#endif
