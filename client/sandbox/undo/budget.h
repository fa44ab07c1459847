/* Keeping content within a task's budget, from which the files that git ignores go first. */
#ifndef SANDBOX_UNDO_BUDGET_H
#define SANDBOX_UNDO_BUDGET_H

#include "sandbox/undo/content.h"

#define BUDGET_VARIABLE "REMIT_UNDO_SIZE"

struct budget {
    const struct store *store;
    void (*notify)(const char *message);
    int64_t limit;
    off_t evicted_until; /* in the log */
    unsigned said;       /* each kind of notice is given once */
    /* The last file that was kept by a link, until it is known to have lost its other name. */
    struct file_state linked;
};

MUST_CHECK remit_status budget_read_limit(int64_t *out, remit_error *err);

struct kept_file {
    const char *path;
    int parent;
    const struct file_state *state;
    bool is_ignored;
    bool is_unlinked; /* it is about to lose this name */
};

/* Keeps a regular file if it can, and otherwise gives a notice. False, with errno, at a fault. */
MUST_CHECK bool budget_keep(struct budget *budget, const struct kept_file *file);

/*
 * Once the change is over: if a removal failed, its file must not share the kept inode. False, with
 * errno, if a fault has put that off.
 */
bool budget_settle(struct budget *budget);

/* Gives back what a file counted for. */
void budget_release(const struct store *store, const struct file_state *state, bool is_ignored);

#endif
