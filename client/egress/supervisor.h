/* The proxy's end of a channel to the supervisor. */
#ifndef EGRESS_SUPERVISOR_H
#define EGRESS_SUPERVISOR_H

#include "egress/host.h"

struct supervisor_end {
    int channel; /* borrowed */
    struct buffer upstream_fields;
};

void supervisor_end_clear(struct supervisor_end *supervisor);

struct proxy_host supervisor_as_host(struct supervisor_end *supervisor);

/* A dns_lookup, whose context is a struct supervisor_end. */
uint32_t supervisor_look_up(void *context, const char *name, bool wants_address);

#endif
