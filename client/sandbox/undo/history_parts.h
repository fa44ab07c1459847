/* What the files that read a history, and undo it, share. */
#ifndef SANDBOX_UNDO_HISTORY_PARTS_H
#define SANDBOX_UNDO_HISTORY_PARTS_H

#include "sandbox/undo/history.h"

/* Starts the name under which undo builds a file, beside its place. */
#define UNDO_TEMPORARY ".remit-undo-"

/* Tables are JSON objects of integers. This is the key for an inode. */
struct inode_key {
    char text[64];
};

struct inode_key inode_key(const struct file_state *state);

/* False if there is none. */
bool table_get(const json_t *table, const char *key, size_t *out);
MUST_CHECK remit_status table_set(json_t *table, const char *key, size_t value, remit_error *err);

/* Is this what the last sandbox to finish left at the path? */
bool item_is_as_left(const struct item *item, const struct file_state *state);

/* examine.c: for one path, without regard to git directories and other paths. */
void item_examine(const struct store *store, struct cursor *cursor, struct item *item);

/* repository.c: the rules for git directories, once each item is examined. */
MUST_CHECK remit_status repositories_examine(struct history *history, remit_error *err);

/* refs.c: is the item a ref that is now in packed-refs? */
bool ref_is_packed(const struct item *item);

#endif
