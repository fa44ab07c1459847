/* The one normalisation of hosts, ports and URLs, for rules and requests alike. */
#ifndef SCOPE_HOST_H
#define SCOPE_HOST_H

#include "base/buffer.h"

enum {
    HOST_SIZE = 256,
    PORT_PLAIN = 80,
    PORT_DEFAULT = 443
};

struct endpoint {
    char host[HOST_SIZE]; /* lower-case, no final dot, no brackets; addresses in canonical form */
    uint16_t port;        /* 0 if none was written */
    uint16_t usual_port;  /* of the URL's scheme, else PORT_DEFAULT */
    const char *path;     /* what followed a URL's host and port, else "" */
};

static inline uint16_t endpoint_port(const struct endpoint *endpoint)
{
    return endpoint->port != 0 ? endpoint->port : endpoint->usual_port;
}

static inline bool host_is_url(const char *text)
{
    return strstr(text, "://") != NULL;
}

/* A name or an address, with no port and no wildcard. */
MUST_CHECK remit_status host_normalize(struct span text, char out[HOST_SIZE], remit_error *err);

/* HOST[:PORT] or a URL. Only in a rule may the host be `*` or `*.DOMAIN`. */
MUST_CHECK remit_status endpoint_parse(const char *text, bool in_rule, struct endpoint *out,
                                       remit_error *err);

/* Is the normalised `host` a loopback address, `localhost`, or a name under it? */
bool host_is_loopback(const char *host);

/* Adds HOST[:PORT]. */
void endpoint_write(struct buffer *out, const char *host, uint16_t port);

#endif
