/* Messages between Remit's processes, over pairs of sockets. Descriptors can go with them. */
#ifndef PROGRAM_CHANNEL_H
#define PROGRAM_CHANNEL_H

#include "base/buffer.h"

/* A holder may be of an older version than its peer, so types are only ever appended. */
enum message_type {
    MESSAGE_FAILED,    /* `error` says why a request failed, or a command was ended */
    MESSAGE_NOTICE,    /* `error` has something for the user to read */
    MESSAGE_STOPPED,   /* by the signal `number` */
    MESSAGE_EXITED,    /* with the wait status `number` */
    MESSAGE_SIGNAL,    /* pass `number` on to the command */
    MESSAGE_SOCKET,    /* asks for, or carries, a socket */
    MESSAGE_READY,     /* the sender has set itself up */
    MESSAGE_DIRECTORY, /* `error` has the path in which a shell line ended */
    MESSAGE_STREAM,    /* in sandbox/protocol.h */
    MESSAGE_CALL,      /* see sandbox/inner/call.h */
    MESSAGE_FREEZE,    /* stop every process in the sandbox */
    MESSAGE_THAW,
    MESSAGE_SCRATCH, /* asks a holder for, or carries, a mount of the token's scratch space */
    MESSAGE_REVOKE,  /* asks a holder to end the token's sandboxes */
    MESSAGE_CREATE,  /* these three are in sandbox/protocol.h */
    MESSAGE_RUN,
    MESSAGE_DESTROY,
    MESSAGE_PROXY, /* these three are in program/egress_protocol.h */
    MESSAGE_RELAY,
    MESSAGE_DIAL,
    MESSAGE_LISTENER, /* carries a command's seccomp listener */
    MESSAGE_MASK,     /* these two are in sandbox/runtime/update.h */
    MESSAGE_ATTACH,
    MESSAGE_AUTHORITY, /* these four are in program/egress_protocol.h */
    MESSAGE_NAME,
    MESSAGE_REQUEST,
    MESSAGE_DONE,
    MESSAGE_GRAFT, /* in sandbox/runtime/update.h */
    MESSAGE_IDLE   /* in sandbox/runtime/runtime.h */
};

struct message {
    enum message_type type;
    int number;
    remit_error error;
};

enum {
    MESSAGE_FDS_MAX = 6
};

/* The descriptors that came with a message, in order. */
struct received_fds {
    int items[MESSAGE_FDS_MAX];
    size_t count;
};

void received_fds_clear(struct received_fds *fds);

MUST_CHECK remit_status channel_open(int ends[2], remit_error *err);

/* False if the peer has gone. Most senders can ignore that, since they notice it on reading. */
bool channel_send_message(int channel, const struct message *message, const int fds[],
                          size_t count);

/* `fd` is -1, or a descriptor to pass. */
void channel_send(int channel, enum message_type type, int number, int fd);
void channel_send_error(int channel, enum message_type type, const remit_error *error);

/* False once the other end is closed, or after what is no message. The text is NUL-terminated. */
MUST_CHECK bool channel_receive_fds(int channel, struct message *out, struct received_fds *fds);

/* The same for one descriptor. `fd` may be NULL; it gets -1 if none was passed. */
MUST_CHECK bool channel_receive(int channel, struct message *out, int *fd);

/*
 * A message with bytes that are too many for its text, in one datagram, which wakes the peer once.
 * Receiving takes any message, adds its bytes to `data`, and sets `fd` only if one was passed.
 */
bool channel_send_data(int channel, const struct message *message, struct span data, int fd);
MUST_CHECK bool channel_receive_data(int channel, struct message *out, struct buffer *data,
                                     int *fd);

/* Returns the failure that a MESSAGE_FAILED holds. */
MUST_CHECK remit_status message_failure(const struct message *message, remit_error *err);

#endif
