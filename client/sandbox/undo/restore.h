/* The steps of an undo, each for one path. They return false with errno set. */
#ifndef SANDBOX_UNDO_RESTORE_H
#define SANDBOX_UNDO_RESTORE_H

#include "sandbox/undo/history_parts.h"
#include "sandbox/undo/ignore.h"
#include "sandbox/undo/log.h"

/* Holds a hard link to each inode that must outlive its present name. */
#define STORE_PINS "pins"

struct undo {
    struct history *history;
    const struct store *store;
    bool forces;
    struct cursor cursor;
    struct buffer records;
    json_t *restored; /* by the inode that it had before: an item that is now as it was */
    int pins;
    /* For what is replaced: */
    struct buffer *saved_path;
    int saved;
    int64_t saved_room;
    struct ignore ignore;
};

MUST_CHECK bool undo_log(struct undo *undo, enum record_type type, const struct item *item,
                         uint32_t mode);

/* An O_PATH descriptor on what was examined, or -1. ESTALE if it has changed since. */
MUST_CHECK int restore_open(struct undo *undo, const struct item *item);

bool restore_mode(int fd, mode_t mode);
MUST_CHECK bool restore_remove(struct undo *undo, struct item *item);

/* Makes a directory that only its owner can use. restore_in_place() finishes it. */
MUST_CHECK bool restore_directory(struct undo *undo, struct item *item);

/* For metadata, and for content that other hard links share. It is not atomic. */
MUST_CHECK bool restore_in_place(struct undo *undo, struct item *item);

/* Puts anything but a directory in the place of what is there, in one step. */
MUST_CHECK bool restore_by_rename(struct undo *undo, struct item *item);

/* Removes what an undo that was killed had half built. */
void restore_tidy(struct undo *undo, const struct item *item);

/* replaced.c: saves what is at the path, if it may be the user's work. It sets `is_unsaved`. */
void replaced_save(struct undo *undo, struct item *item, bool is_unlinked);

#endif
