/* What the proxy asks of the supervisor. The proxy itself decides, resolves and dials nothing. */
#ifndef EGRESS_HOST_H
#define EGRESS_HOST_H

#include "program/egress_protocol.h"
#include "scope/host.h"

struct proxy_route {
    int fd; /* the proxy closes it */
    /* NULL if `fd` leads to the target. Else to an upstream proxy, which gets these header lines.
     */
    const char *upstream_fields;
    bool is_inspected; /* there is no `fd` yet, and each request needs a permit */
};

struct proxy_question {
    const char *method;
    const char *path; /* with the query */
    bool is_plain;
    const remit_error *fault; /* if not NULL, it is refused already, and only needs its receipt */
};

/* REMIT_DENIED and REMIT_EXPIRED become 403. */
struct proxy_host {
    remit_status (*dial)(void *context, const struct endpoint *target, bool is_tunnel,
                         struct proxy_route *out, remit_error *err);
    /* Adds the permit for a request to the inspected target; see program/egress_protocol.h. */
    remit_status (*ask)(void *context, const struct proxy_question *question, struct buffer *permit,
                        remit_error *err);
    /* A connection to that target, for the request that was last permitted. */
    remit_status (*connect)(void *context, struct proxy_route *out, remit_error *err);
    /* After each permitted request, and after a connection that was not inspected. */
    void (*finish)(void *context, const struct egress_outcome *outcome);
    /* Tells the user of a failure, since few clients show why a CONNECT failed. */
    void (*report)(void *context, const remit_error *error);
    void *context;
};

#endif
