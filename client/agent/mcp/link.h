/* One side of a JSON-RPC conversation in lines. Nothing here waits for the peer. */
#ifndef MCP_LINK_H
#define MCP_LINK_H

#include "base/document.h"

#include <poll.h>

enum {
    LINK_LINE_MAX = (16 * 1024 + 64) * 1024 /* 16 MiB of content, and its envelope */
};

enum {
    RPC_PARSE_ERROR = -32700,
    RPC_INVALID_REQUEST = -32600,
    RPC_UNKNOWN_METHOD = -32601,
    RPC_REFUSED = -32000
};

/* It does not own its descriptors. */
struct link {
    int in;  /* -1 once it has ended */
    int out; /* -1 once it has failed */
    struct buffer received;
    size_t taken;   /* of `received` */
    size_t scanned; /* so far there is no further newline */
    bool skips;     /* the rest of a line that is too long */
    struct buffer queue;
    size_t sent; /* of `queue` */
};

void link_clear(struct link *link);

static inline size_t link_backlog(const struct link *link)
{
    return link->queue.len - link->sent;
}

/* Fills two entries for poll(2), and then reads and writes what they say is ready. */
void link_watch(const struct link *link, bool reads, struct pollfd events[2]);
void link_move(struct link *link, const struct pollfd events[2]);

/*
 * Takes the next line that is not blank, which lasts until link_move. One that is too long comes
 * once, with NULL data.
 */
bool link_next(struct link *link, struct span *line);

/*
 * Gives the object in a line, with only the fields of JSON-RPC, and one of request, notification
 * and response. `mends` takes integers beyond 64 bits as reals, and half a surrogate pair as
 * U+FFFD.
 */
MUST_CHECK remit_status link_parse(struct span line, bool mends, json_t **out, remit_error *err);

/* What a lax reader makes of a line that was refused, or NULL. It is never to be passed on. */
json_t *link_parse_laxly(struct span line);

/* The first consumes its message. One that cannot be queued ends the link's output. */
void link_send(struct link *link, json_t *message);
void link_send_error(struct link *link, const json_t *id, int code, const char *text);

#endif
