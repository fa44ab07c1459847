/* One side of a JSON-RPC conversation in lines. Nothing here waits for the peer. */
#ifndef ADAPTERS_MCP_LINK_H
#define ADAPTERS_MCP_LINK_H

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

#define ANSWER_LOST "the request may have been carried out, but its answer is lost"

/* It does not own its descriptors. */
struct link {
    int in;  /* -1 once it has ended */
    int out; /* -1 once it has failed */
    struct buffer received;
    size_t taken;   /* of `received` */
    size_t scanned; /* so far there is no further newline */
    bool skips;     /* the rest of a line that is too long */
    struct buffer queue;
    size_t sent;          /* of `queue` */
    json_t *batch;        /* the peer's batch whose members are being taken, or NULL */
    json_t *awaited;      /* by key, the batch that waits for each answer */
    size_t batched_bytes; /* the bytes of answers that wait in batches */
};

void link_clear(struct link *link);

static inline size_t link_backlog(const struct link *link)
{
    return link->queue.len - link->sent;
}

/* Fills two entries for poll(2), and then reads and writes what they say is ready. */
void link_watch(const struct link *link, bool reads, struct pollfd events[2]);
void link_transfer(struct link *link, const struct pollfd events[2]);

/*
 * Takes the next line that is not blank, which lasts until link_transfer(). One that is too long
 * comes once, with NULL data.
 */
bool link_next(struct link *link, struct span *line);

/* Parses a line, with verbatim numbers. `repairs` turns half a surrogate pair into U+FFFD. */
MUST_CHECK remit_status link_parse(struct span line, bool repairs, json_t **out, remit_error *err);

/* A lenient parse of a line that was refused, or NULL. Never forward the result. */
json_t *link_parse_lenient(struct span line);

/* Has it only the fields of JSON-RPC, and is it one of request, notification and response? */
MUST_CHECK remit_status message_check(const json_t *message, remit_error *err);

static inline bool message_is(const json_t *message, const char *method)
{
    return string_equal(document_text(message, "method"), method);
}

static inline json_t *message_param(const json_t *message, const char *name)
{
    return json_object_get(json_object_get(message, "params"), name);
}

/* The notification that ends the request `id`. */
json_t *message_cancelling(const json_t *id, const char *reason);

/* The first consumes its message. What cannot be queued ends the link's output. */
void link_send(struct link *link, json_t *message);
void link_send_lines(struct link *link, const struct buffer *lines);

/* batch.c */

/* An id as a key of an object. The integer 1 and the string "1" are different ids. */
const char *link_key(const json_t *id, struct buffer *text);

/* Between these, answers belong to one batch. It is sent once none of them is awaited. */
void link_open_batch(struct link *link);
void link_close_batch(struct link *link);

/* A request will be answered later, or never after all. */
void link_await(struct link *link, const char *key);
void link_forget(struct link *link, const char *key);

/* Sends an answer, with its batch if it has one, and consumes it. */
void link_answer(struct link *link, json_t *answer);

/* A NULL `id` is left out. */
json_t *link_make_error(const json_t *id, int code, const char *text);

/* Answers the message being handled now, even if an earlier request has the same id. */
void link_send_error(struct link *link, const json_t *id, int code, const char *text);

#endif
