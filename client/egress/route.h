/* What tunnels, plain requests and inspected requests share: upstream proxies, and refusals. */
#ifndef EGRESS_ROUTE_H
#define EGRESS_ROUTE_H

#include "egress/host.h"
#include "egress/http.h"

enum {
    HEAD_SECONDS = 60
};

/* The connection to a server, or to the upstream proxy before it. */
struct server_link {
    struct proxy_route route;
    struct stream socket;
    struct buffer retry_after; /* from an upstream that refused a tunnel */
};

#define SERVER_LINK_INIT                                                                           \
    {                                                                                              \
        .route.fd = -1                                                                             \
    }
void server_link_clear(struct server_link *link);

/* Afterwards the link leads to `target` itself. */
MUST_CHECK remit_status route_open_tunnel(struct server_link *link, const struct endpoint *target,
                                          remit_error *err);

/* Adds the request line and Host. `path` takes the place of the request's own. */
MUST_CHECK remit_status route_begin_request(const struct server_link *link,
                                            const struct http_request *request, const char *path,
                                            struct buffer *out, remit_error *err);

/* Adds the last fields and the empty line. */
void route_end_request(const struct server_link *link, const char *connection, struct buffer *out);

/* Adds an answer's head as the client gets it. `connection` may be NULL. */
void route_write_answer(const struct http_head *answer, const char *connection, struct buffer *out);

/* Answers with the error, and hangs up. */
void route_refuse(struct stream *client, const struct server_link *link, const remit_error *error);

#endif
