/*
 * Making a sandbox's changes. Its commands see the host's files read-only, and each call that would
 * change one stops here: the path is resolved as the command sees it, decided, recorded, and then
 * changed on the host's side. A call that is let continue can change only the sandbox's own files.
 */
#ifndef SANDBOX_CHANGES_CHANGES_H
#define SANDBOX_CHANGES_CHANGES_H

#include "sandbox/runtime/runtime.h"

struct changes;

struct changes_setup {
    const struct view *view;
    bool keeps_content; /* for undo */
    int root;           /* these two as init reports them */
    int parts;
    int updates;    /* the channel of runtime/update.h */
    unsigned flags; /* the sandbox's REMIT_RUN_ and RUN_ flags */
};

/* It takes over the descriptors. Its threads use the view until the process ends. */
MUST_CHECK remit_status changes_start(const struct changes_setup *setup, struct changes **out,
                                      remit_error *err);

/* Searches near the granted directories again, if one has new names. It takes NULL. */
void changes_catch_up(struct changes *changes);

/* Takes over a command's seccomp listener. `run` is the id in its receipts. */
MUST_CHECK remit_status changes_serve(struct changes *changes, int listener, const char *run,
                                      remit_error *err);

/*
 * Installs the guarded files that a command has closed. If no process is left for `listener`, it
 * records how they left their files. The calling thread ends up with all capabilities. It takes
 * NULL.
 */
void changes_settle(struct changes *changes, int listener, const char *run);

/* From now on `token` decides. `wider` is NULL, or the view that the sandbox is given with it. */
MUST_CHECK remit_status changes_renew(struct changes *changes, const remit_token *token,
                                      const struct runtime *wider, remit_error *err);

/* Once the sandbox's processes are gone. Nothing is changed after it. It takes NULL. */
void changes_finish(struct changes *changes);

#endif
