/* Bytes on a connected socket, or in TLS on top of one. One thread may read while another sends. */
#ifndef EGRESS_STREAM_H
#define EGRESS_STREAM_H

#include "base/buffer.h"

enum {
    STREAM_STEP = 64 * 1024
};

struct gnutls_session_int;

struct stream {
    int fd;                         /* borrowed */
    struct gnutls_session_int *tls; /* see tls.h */
    struct stream *below;           /* carries the TLS records */
    int watched_fd;      /* if positive: a read that times out goes on until this socket ends */
    bool is_truncated;   /* it has ended by a failure, or in TLS without a closure alert */
    struct span pending; /* read, and not yet taken */
    char *input;
};

void stream_clear(struct stream *stream);

MUST_CHECK bool stream_send(struct stream *stream, struct span data);

/* Waits until something is pending. False at the end. */
MUST_CHECK bool stream_fill(struct stream *stream);

/* Takes at most `max` of the pending bytes, which are good until the next fill. */
struct span stream_take(struct stream *stream, uint64_t max);

/* Adds one line of at most `max` bytes, with its newline. */
MUST_CHECK bool stream_read_line(struct stream *stream, size_t max, struct buffer *out);

/* Copies until either end stops. Gives the number of bytes. */
uint64_t stream_copy_rest(struct stream *from, struct stream *to);

/* Would a read return at once? */
bool stream_is_ready(const struct stream *stream);

/* Tells the peer that nothing more will be sent. */
void stream_finish(struct stream *stream);

/* Finishes, and drops what the peer still sends: closing on that would lose the last answer. */
void stream_hang_up(struct stream *stream);

/* Waits until the peer has stopped sending, and reads nothing. */
void stream_await_end(const struct stream *stream);

/* Waits until one of two sockets can be read. False if that is only `other`. */
bool stream_await_before(const struct stream *stream, const struct stream *other);

struct byte_counts {
    uint64_t sent; /* to the server */
    uint64_t received;
};

/* Copies both ways until both have ended. */
void stream_relay(struct stream *client, struct stream *server, struct byte_counts *counts);

/* How long a read may wait; 0 is for ever. */
void stream_set_read_timeout(const struct stream *stream, int seconds);

#endif
