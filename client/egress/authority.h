/* The sandbox's own certificate authority. Its key exists only in this process's memory. */
#ifndef EGRESS_AUTHORITY_H
#define EGRESS_AUTHORITY_H

#include "base/buffer.h"

#include <gnutls/gnutls.h>
#include <netinet/in.h>

/* Once, before any thread. Adds its certificate, which is good until `expiry`, in PEM. */
MUST_CHECK remit_status authority_create(int64_t expiry, struct buffer *out, remit_error *err);

/* Gives `out` a key, and a new certificate for the normalised `host`. */
MUST_CHECK bool authority_certify(const char *host, gnutls_certificate_credentials_t out);

/* The length of the address that `host` spells, or 0 if it is a name. */
unsigned authority_address_of(const char *host, struct in6_addr *out);

#endif
