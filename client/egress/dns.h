/* The sandbox's name server. It knows only what the supervisor tells it, and asks no other. */
#ifndef EGRESS_DNS_H
#define EGRESS_DNS_H

#include "base/buffer.h"

enum {
    DNS_MESSAGE_MAX = 512
};

/* The IPv4 address of `name`, in host order, or 0 if it has none. */
typedef uint32_t dns_lookup(void *context, const char *name, bool wants_address);

/* Adds the reply to one datagram. False if it deserves none. */
MUST_CHECK bool dns_reply(struct span query, dns_lookup *lookup, void *context, struct buffer *out);

/* Answers on a UDP socket for as long as that works. */
void dns_serve(int socket, dns_lookup *lookup, void *context);

#endif
