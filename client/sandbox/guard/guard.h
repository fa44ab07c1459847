/*
 * The decision on a command's change: the token's, and then what only a supervisor can permit,
 * because it sees a guarded file's content.
 */
#ifndef SANDBOX_GUARD_GUARD_H
#define SANDBOX_GUARD_GUARD_H

#include "sandbox/undo/journal.h"

/* One thread at a time may use it. */
struct guard;

/* It borrows the context and the journal. */
MUST_CHECK remit_status guard_open(const struct request_context *context, struct journal *journal,
                                   struct guard **out, remit_error *err);
void guard_close(struct guard *guard);

/* Bytes that were judged, and must replace the file that they were read from, as a new inode. */
struct judged_file {
    char *path;
    struct buffer content;
};

struct verdict {
    /*
     * CHANGE_CREATE of a regular file, or CHANGE_WRITE: the command gets a stand-in, and the file
     * changes only if guard_decide_content() permits what was written.
     */
    bool needs_content;
    /* The supervisor replaces each of these first, and then makes the change. */
    struct judged_file *files;
    size_t file_count;
    /* NULL, or a static phrase that says why a guarded name may change, for the task's summary. */
    const char *exemption;
};

void verdict_clear(struct verdict *verdict);

/* `out` starts zeroed. It has no effect on any file but the journal, and writes no receipt. */
MUST_CHECK remit_status guard_decide(struct guard *guard, const struct change *change,
                                     struct verdict *out, remit_error *err);

/* May `content` become the regular file at the target of a CHANGE_CREATE or a CHANGE_WRITE? */
MUST_CHECK remit_status guard_decide_content(struct guard *guard, const struct change *change,
                                             struct span content, struct verdict *out,
                                             remit_error *err);

/* Could the change that was decided last void a decision that another sandbox is acting on? */
bool guard_concerns_others(const struct guard *guard, const struct change *change,
                           const struct verdict *verdict);

/* After another sandbox has made such a change. */
void guard_forget_tree(struct guard *guard);

/* After a change has succeeded, so that what is cached about the tree can follow. */
void guard_after_change(struct guard *guard, const struct change *change);

#endif
