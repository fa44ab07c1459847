/* Reading server-sent events, in pieces of any size. */
#ifndef ADAPTERS_MCP_HTTP_EVENTS_H
#define ADAPTERS_MCP_HTTP_EVENTS_H

#include "base/buffer.h"

struct events {
    struct buffer last_id; /* of the last whole event */
    int64_t retry_ms;      /* left alone unless the server names one */

    struct buffer line;
    struct buffer id;
    struct buffer data;
    bool is_other; /* the event has another type than "message" */
    bool has_ended;
    bool follows_return;
};

void events_clear(struct events *events);

/* Drops what is incomplete, for a new connection to the same stream. */
void events_restart(struct events *events);

/* Consumes `input` until a message ends. Its data lasts until the next call. */
bool events_next(struct events *events, struct span *input, struct span *data);

/* Has an event grown beyond `limit`, or has memory run out? */
bool events_overflow(const struct events *events, size_t limit);

#endif
