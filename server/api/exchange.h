/* One request and its reply, as handlers see them. Statuses are libmicrohttpd's constants. */
#ifndef API_EXCHANGE_H
#define API_EXCHANGE_H

#include "domain/caller.h"
#include "domain/mint.h"

#include <microhttpd.h>

struct reply {
    unsigned status; /* 0 until there is a reply */
    struct buffer body;
    const char *content_type; /* NULL: JSON */
    const char *header_name;  /* of one further header, or NULL */
    struct buffer header_value;
};

struct exchange {
    struct service *service;
    const struct route *route;
    struct client client; /* the caller; not found until it is authenticated */
    struct auth auth;
    char *subject;             /* what stands for the route's {parameter} */
    json_t *query;             /* an object of strings; an empty parameter is left out */
    const char *authorization; /* this and the next three are headers, or NULL */
    const char *client_name;
    const char *subject_token;
    const char *idempotency_key;
    char *body_token; /* a subject token from the body, which then stands for the header */
    bool arrived_during_drain;
    struct buffer body;
    struct reply reply;

    /* State that a handler passes from its `prepare` step to its `change` step. */
    json_t *request;
    json_t *warnings;
    int64_t wait_until; /* a read that sets no reply is tried again when the feed moves, or then */
    bool is_postponed; /* by its authentication or preparation, which runs again at the next tick */
    bool moves_feed;   /* though its route does not always */
    char *key_hash;    /* of the idempotency key, if there is one */
    struct mint mint;
    struct new_client new_client;
};

void exchange_clear(struct exchange *exchange);

/* These replace any earlier reply. The first consumes `body`. */
MUST_CHECK remit_status reply_json(struct reply *reply, unsigned status, json_t *body,
                                   remit_error *err);
PRINTF(3, 4)
void reply_problem(struct reply *reply, unsigned status, const char *format, ...);
void reply_error(struct reply *reply, const remit_error *error);

/* For a failure of the service's own: says `what`, and as much of the cause as anyone may know. */
void reply_failure(struct reply *reply, const char *what, const remit_error *error);
void reply_stopping(struct reply *reply);

/* Call these after the body is set. */
void reply_extend(struct reply *reply, const char *name, json_t *value);
PRINTF(3, 4) void reply_header(struct reply *reply, const char *name, const char *format, ...);

#endif
