/* The proxy's end of a channel to the supervisor. */
#ifndef EGRESS_SUPERVISOR_H
#define EGRESS_SUPERVISOR_H

#include "egress/host.h"

struct supervisor {
    int channel; /* borrowed */
    struct buffer upstream_fields;
};

void supervisor_clear(struct supervisor *supervisor);

struct proxy_host supervisor_as_host(struct supervisor *supervisor);

/* A dns_lookup, whose context is a struct supervisor. */
uint32_t supervisor_look_up(void *context, const char *name, bool wants_address);

#endif
