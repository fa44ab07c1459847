/*
 * A line's scratch space: the /tmp and the home that its sandboxes share. It is a tmpfs of a fixed
 * size, so no command can fill the disk through it. A holder process keeps it mounted between runs.
 */
#ifndef SANDBOX_SUPERVISOR_SCRATCH_H
#define SANDBOX_SUPERVISOR_SCRATCH_H

#include "program/helper.h"

#define SCRATCH_SIZE_VARIABLE "REMIT_SCRATCH_SIZE"

/* Start each descriptor at -1. */
struct scratch {
    int holder; /* becomes readable when the sandbox must end */
    int tmp;    /* these two are mounts that are not yet attached */
    int home;
    int directory; /* the line's */
    char *path;    /* of that */
    int64_t size;  /* in bytes, for a new space */
    pid_t starter; /* the child that has started the holder, until it is reaped */
    bool was_lost; /* an earlier holder was killed, and its files went with it */
};

/* Starts the token's holder if there is none, and does not wait for it. */
MUST_CHECK remit_status scratch_start(const remit_token *token, struct scratch *out,
                                      remit_error *err);

/* Takes the mounts, with that or without. REMIT_DENIED if the token was revoked through it. */
MUST_CHECK remit_status scratch_open(const remit_token *token, struct scratch *out,
                                     remit_error *err);
void scratch_clear(struct scratch *scratch);

/* Why `holder` has become readable. */
MUST_CHECK remit_status scratch_read_refusal(const struct scratch *scratch, remit_error *err);

/* Its size if it has run out of bytes or of inodes, and otherwise 0. */
int64_t scratch_exhausted_size(const struct scratch *scratch);

/* The holder is this same program, run again as `remit-scratch HOME` with these descriptors. */
#define HOLDER_NAME "remit-scratch"
enum {
    HOLDER_LISTENER_FD = HELPER_FIRST_FD,
    HOLDER_DIRECTORY_FD,
    HOLDER_LOCK_FD,
    HOLDER_FD_COUNT = 3
};

/* holder.c. A failure to start is sent to whoever has connected. */
_Noreturn void holder_main(const char *home);

#endif
