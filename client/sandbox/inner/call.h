/*
 * A call from inside a sandbox. There, `remit` and each registered tool's name is the shim. It
 * connects to the broker and sends MESSAGE_CALL with the descriptors below. It may go on to send
 * MESSAGE_SIGNAL, and gets MESSAGE_EXITED or MESSAGE_FAILED. All of it is untrusted.
 */
#ifndef SANDBOX_INNER_CALL_H
#define SANDBOX_INNER_CALL_H

#include "program/packet.h"

#include <signal.h>

/* The first three are the standard streams. */
enum {
    CALL_FD_PACKET = 3,
    CALL_FD_ROOT, /* the caller's root directory, in which its paths are resolved */
    CALL_FD_COUNT
};

enum {
    CALL_BYTES_MAX = 4 * 1024 * 1024
};

/* The lists end with NULL. */
struct inner_call {
    const char *directory;
    const char *const *argv; /* the first word is `remit`, or a tool's name */
    const char *const *environment;
    struct packet packet; /* owns the rest, in a call that was read */
};

MUST_CHECK remit_status inner_call_write(const struct inner_call *call, int *fd, remit_error *err);

/* The caller clears `out` even after a failure. */
MUST_CHECK remit_status inner_call_read(int fd, struct inner_call *out, remit_error *err);
void inner_call_clear(struct inner_call *call);

/* The signals that are passed on to what a call of `name` runs. */
void inner_call_signals(const char *name, sigset_t *out);

#endif
