/* TLS on a stream: towards the sandbox under its own authority, and verified towards a server. */
#ifndef EGRESS_TLS_H
#define EGRESS_TLS_H

#include "egress/stream.h"
#include "scope/host.h"

#include <sys/types.h>

/* The authorities, in PEM, by which servers are verified. It keeps the span. */
void tls_set_trusted(struct span bundle);

/* Each makes `out` a stream on top of `below`. The caller clears it even after a failure. */
MUST_CHECK remit_status tls_connect(struct stream *below, const char *host, struct stream *out,
                                    remit_error *err);

/* REMIT_DENIED if the client has rejected the certificate. */
MUST_CHECK remit_status tls_accept(struct stream *below, const char *host, struct stream *out,
                                   remit_error *err);

/* Did the client name no server in its handshake, or this one? */
bool tls_agrees_on_host(const struct stream *client, const char *host);

/* For stream.c. */
MUST_CHECK bool tls_send(struct stream *stream, struct span data);
MUST_CHECK ssize_t tls_receive(struct stream *stream, char *out, size_t size);
void tls_finish(struct stream *stream);
void tls_clear(struct stream *stream);

#endif
