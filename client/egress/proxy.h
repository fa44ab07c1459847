/* The HTTP proxy: CONNECT, and one plain request a connection. It only reads and writes sockets. */
#ifndef EGRESS_PROXY_H
#define EGRESS_PROXY_H

#include "egress/host.h"

/* Each serves one connection, and leaves it for the caller to close. */
void proxy_serve(const struct proxy_host *host, int client);

/* For a client that believes itself connected to `target`. */
void proxy_serve_direct(const struct proxy_host *host, int client, const struct endpoint *target);

#endif
