/*
 * Overwriting a secret that a server sends back. The length stays, and so the framing does. The
 * client may choose what the server sends, so what it sees must not depend on a partial match.
 */
#ifndef EGRESS_SCRUB_H
#define EGRESS_SCRUB_H

#include "base/buffer.h"

enum {
    SCRUB_SECRETS_MAX = 16
};

struct scrub {
    struct span secrets[SCRUB_SECRETS_MAX]; /* borrowed */
    size_t count;
    size_t longest;
    bool alphabet[UINT8_MAX + 1]; /* one of two fixed sets, which has all of the secrets' bytes */
    struct buffer text;
    size_t given; /* how much of `text` the last call returned */
};

void scrub_clear(struct scrub *scrub);

/* It is one line, of no bytes or at least 8. False if there are too many. */
MUST_CHECK bool scrub_add_secret(struct scrub *scrub, struct span secret);

/* For a text that is complete. */
void scrub_whole(const struct scrub *scrub, struct buffer *text);

/*
 * Replaces `data`, the next part of a body, with what may be passed on now, which is good until the
 * next call. An end that could be the start of any such secret is held back, unless `is_last`.
 */
MUST_CHECK bool scrub_part(struct scrub *scrub, struct span *data, bool is_last);

#endif
