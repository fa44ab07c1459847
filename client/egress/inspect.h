/*
 * Connections whose requests are checked one by one. No server is contacted before a request is
 * permitted, and it gets only what is written afresh here.
 */
#ifndef EGRESS_INSPECT_H
#define EGRESS_INSPECT_H

#include "egress/route.h"

/* The client believes itself connected to `target`, and speaks HTTP with or without TLS. */
void inspect_connection(const struct proxy_host *host, struct stream *client,
                        const struct endpoint *target);

/* One request for an http:// URL, whose head has been read. */
void inspect_request(const struct proxy_host *host, struct stream *client,
                     struct http_request *request);

#endif
