/* HTTP/1 messages on a stream. Only this and http_body.c use http-parser. */
#ifndef EGRESS_HTTP_H
#define EGRESS_HTTP_H

#include "egress/scrub.h"
#include "egress/stream.h"
#include "scope/host.h"

#include <http_parser.h>

struct http_head {
    http_parser parser;
    struct buffer start;  /* the first line, without its ending */
    struct buffer fields; /* names and values in turn, with a NUL between each two */
    bool is_complete;
    unsigned status; /* of an answer */
    uint64_t length; /* of a body that has Content-Length, else 0 */
    bool has_length;
    bool is_chunked;
};

void http_head_clear(struct http_head *head);

struct http_request {
    struct http_head head; /* its first line is cut into the strings below */
    const char *method;
    const char *version;
    struct endpoint target;
    bool is_tunnel;
};

void http_request_clear(struct http_request *request);

/*
 * The caller clears `out` even after a failure. With `origin` a request has only a path, and is for
 * that server; without, it is one for a proxy. Its target's path is NULL until that line is read.
 */
MUST_CHECK remit_status http_read_request(struct stream *from, const struct endpoint *origin,
                                          struct http_request *out, remit_error *err);
MUST_CHECK remit_status http_read_answer(struct stream *from, struct http_head *out,
                                         remit_error *err);

static inline bool http_has_body(const struct http_head *request)
{
    return request->length > 0 || request->is_chunked;
}

/* May another message follow on its connection? */
bool http_keeps_alive(const struct http_head *head);

/* Does it ask to switch protocols, in a way that can be passed on? */
bool http_asks_upgrade(const struct http_request *request, bool only_websocket);

/* Takes the next field off `rest`, which starts as a head's `fields`. */
bool http_next_field(struct span *rest, struct span *name, struct span *value);

/* Under each spelling that a server might take for `name`. */
void http_remove_field(struct http_head *head, struct span name);

/* Adds the values of the fields called `name`, as one list. Gives their number. */
size_t http_get(const struct http_head *head, const char *name, struct buffer *out);

/* Is `item` in the comma-separated field `name`, in any letter case? */
bool http_field_has(const struct http_head *head, const char *name, const char *item);

/*
 * Adds a line for each field that is meant for the next recipient, and for Upgrade if `upgrades`.
 * A request's Host is left to the caller, and its framing is written afresh.
 */
void http_write_fields(struct buffer *out, const struct http_head *head, bool upgrades);

/* http_body.c */

struct http_copy {
    struct stream *from;
    struct stream *to;
    struct scrub *scrub;  /* or NULL */
    struct buffer output; /* not yet sent. The caller may put the head there */
    uint64_t count;       /* of the body's own bytes */
    bool is_chunked;
    bool is_complete;
};

void http_copy_clear(struct http_copy *copy);

/* Copies the body, and nothing that follows it. An answer with no framing lasts until the end. */
MUST_CHECK bool http_copy_body(struct http_copy *copy, const struct http_head *head);
MUST_CHECK bool http_copy_flush(struct http_copy *copy);

#endif
